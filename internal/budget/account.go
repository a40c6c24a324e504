package budget

import (
	"context"

	"github.com/mull-agent/mull/internal/logs"
	"github.com/mull-agent/mull/internal/model"
)

// Private is the kind of cause, and the thinker, under which the main ledger knows a private conversation's calls.
const Private = "private"

// Payer is another home's budget, which allows and pays for this home's calls. It
// learns only their cost, under one charge. It pays for no idle thought.
type Payer struct {
	Budget *Budget
	As     Charge
}

type accountMeter struct {
	*Budget
	charge Charge
}

func (m accountMeter) Reserve(ctx context.Context, name string, worst float64) (func(model.Bill), error) {
	outer := m.account
	outer.Answering = m.charge.Answering
	settle, err := m.main.For(outer).Reserve(ctx, name, worst)
	if err != nil {
		return nil, err
	}
	return func(bill model.Bill) {
		settle(bill)
		entry := Entry{Day: m.today(), Model: name, Thinker: m.charge.Thinker, Bill: bill}
		logs.Problem(m.log, m.settle(0, reservation{entry, m.charge.Branch, m.charge.Cause}))
	}, nil
}

// root is the budget that holds the cap.
func (b *Budget) root() *Budget {
	if b.main != nil {
		return b.main
	}
	return b
}
