package history

import (
	"context"
	"maps"
	"slices"
)

// Trim makes room if the history takes over limit bytes. It drops the older half of the changes
// to projects. Only when none is left does it drop the older half of those to the agent itself.
func (h *History) Trim(ctx context.Context, limit int64) error {
	return h.with(func() error {
		// The files as they are now cannot be dropped, and are not held against the limit.
		room := limit
		for _, s := range h.seen {
			room += onDisk(s.size)
		}
		size, err := h.store.measure()
		if err != nil || size < room {
			return err
		}
		all, err := h.allCommits()
		if err != nil {
			return err
		}
		churn, err := h.store.projectChanges(all)
		if err != nil {
			return err
		}
		const fewestToHalve = 4
		switch {
		case len(churn) > 0:
			all, err = h.store.thin(all, churn[len(churn)/2])
		case len(all) >= fewestToHalve:
			all = all[:len(all)/2]
		default:
			return nil
		}
		if err != nil {
			return err
		}
		return h.replace(ctx, all, unchanged)
	})
}

// split returns a commit's top-level entries: those that define the agent, and the rest.
func (s *store) split(c commit) (own, projects tree, err error) {
	if own, err = s.folder(c.tree); err != nil {
		return nil, nil, err
	}
	projects = maps.Clone(own)
	maps.DeleteFunc(own, func(name string, _ version) bool { return !Defines(name) })
	maps.DeleteFunc(projects, func(name string, _ version) bool { return Defines(name) })
	return own, projects, nil
}

// projectChanges returns the places, among commits given newest first, of those that changed a project.
func (s *store) projectChanges(all []commit) (places []int, err error) {
	var after tree
	for i, c := range all {
		_, projects, err := s.split(c)
		if err != nil {
			return nil, err
		}
		if i > 0 && !maps.Equal(projects, after) {
			places = append(places, i-1)
		}
		after = projects
	}
	return places, nil
}

// thin gives every commit before all[oldest] the projects of that one, and drops those that then change nothing.
func (s *store) thin(all []commit, oldest int) ([]commit, error) {
	_, projects, err := s.split(all[oldest])
	if err != nil {
		return nil, err
	}
	var thinned []commit // oldest first
	for _, c := range slices.Backward(all[oldest+1:]) {
		own, _, err := s.split(c)
		if err != nil {
			return nil, err
		}
		maps.Copy(own, projects)
		root, err := s.putFolder(own)
		if err != nil {
			return nil, err
		}
		c.tree, c.thinned = root.hash, true
		if n := len(thinned); n == 0 || thinned[n-1].tree != c.tree {
			thinned = append(thinned, c)
		}
	}
	slices.Reverse(thinned)
	return slices.Concat(all[:oldest+1], thinned), nil
}
