package decision

import "slices"

// For returns the ids of the pending decisions that a person may settle, as a deputy too, oldest first.
func (p *Pending) For(person string) (ids []int64) {
	for _, d := range slices.DeleteFunc(p.pending(), func(d Decision) bool { return !p.maySettle(d, person) }) {
		ids = append(ids, d.ID)
	}
	return ids
}
