package budget

import "github.com/mull-agent/mull/internal/event"

// Origin is whose work something is.
type Origin struct {
	// Request is what a person first asked for. The tasks, jobs and schedules that came of it count against it.
	Request event.Cause `json:"request,omitempty"`
	Person  string      `json:"person,omitempty"`
	// Task is the nearest task on the way there, or 0.
	Task int64 `json:"task,omitempty"`
}

// Origin follows a cause back to the request that began it. It is the zero value if nobody asked.
func (b *Budget) Origin(cause event.Cause) (origin Origin, err error) {
	const mostSteps = 10 // a schedule of a task of a request takes three
	for range mostSteps {
		if cause.Seq() == 0 {
			break
		}
		e, err := b.stream.Get(cause.Seq())
		if err != nil {
			return origin, err
		}
		origin.Request = cause
		if e.From != "" {
			origin.Person = e.From
		}
		kind := cause.Kind()
		if origin.Task == 0 && (kind == event.Task || kind == event.Order) {
			origin.Task = e.Seq
		}
		if kind == event.Message || kind == event.Order || kind == Private || e.Cause.Seq() >= e.Seq {
			break
		}
		cause = e.Cause
	}
	return origin, nil
}

// account is what a share of the cap is counted for: one request, or all of one person's standing orders.
func (o Origin) account() event.Cause {
	if o.Request.Kind() == event.Order {
		return event.Cause(ordersKind + ":" + o.Person)
	}
	return o.Request
}

const ordersKind = "orders"
