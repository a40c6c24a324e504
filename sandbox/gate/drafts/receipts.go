package drafts

import (
	"context"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/index"
)

// Outcome is how a draft ended.
type Outcome string

// The outcomes. A Result has one of the first three.
const (
	Done     Outcome = "done"
	Failed   Outcome = "failed"
	Unknown  Outcome = "unknown"
	Denied   Outcome = "denied"
	Expired  Outcome = "expired"
	Replaced Outcome = "replaced"
)

type receiptData struct {
	Draft   int64   `json:"draft"`
	Outcome Outcome `json:"outcome"`
	Status  int     `json:"status,omitempty"`
	// Rule is the rule that let the write through, in place of an approval.
	Rule int64 `json:"rule,omitempty"`
}

func (d Draft) receipt(outcome Outcome, status int, account string) event.Event {
	e := d.mark(Receipted)
	e.Text, e.Data = account, event.Pack(receiptData{d.ID, outcome, status, d.data.Rule})
	return e
}

// Receipt is the record of how a draft ended.
type Receipt struct {
	receiptData
	Time    time.Time `json:"time"`
	Service string    `json:"service"`
	Method  string    `json:"method"`
	URL     string    `json:"url"`
	Words
	Text string `json:"text,omitempty"`
}

// Receipts returns the newest n receipts, oldest first, or with n 0 all of them.
func (s *Store) Receipts(ctx context.Context, n int) (receipts []Receipt, err error) {
	for e, err := range s.opts.Index.Each(ctx, index.Query{Types: []string{Receipted}}, n, false) {
		if err != nil {
			return nil, err
		}
		data := event.Unpack[receiptData](e.Data)
		d, err := s.Get(data.Draft)
		if err != nil {
			return nil, err
		}
		receipts = append(receipts, Receipt{receiptData: data, Time: e.Time, Service: d.Service, Method: d.Method, URL: d.URL, Words: d.Words, Text: e.Text})
	}
	return receipts, nil
}
