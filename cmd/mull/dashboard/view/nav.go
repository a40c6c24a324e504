package view

// item is one entry of the navigation. Icon is an SVG path on a 24 by 24 grid.
type item struct {
	Name, Address, Icon string
	Current             bool
}

func navigation(v Viewer, current string) []item {
	chat := item{Name: "Chat", Address: "/chat", Icon: "M6 4h12a3 3 0 0 1 3 3v7a3 3 0 0 1-3 3h-7l-5 4v-4a3 3 0 0 1-3-3V7a3 3 0 0 1 3-3z"}
	items := []item{chat, {Name: "Tasks", Address: "/tasks", Icon: "M3 7l2 2 4-4M3 17l2 2 4-4M13 7h8M13 17h8"}}
	if v.Owner {
		items = []item{
			{Name: "Today", Address: "/", Icon: "M3 19h18M7 19a5 5 0 0 1 10 0M12 6v3M4.5 10.5l2 2M19.5 10.5l-2 2"},
			chat,
			{Name: "Stream", Address: "/stream", Icon: "M3 7q4.5-4 9 0t9 0M3 12q4.5-4 9 0t9 0M3 17q4.5-4 9 0t9 0"},
			{Name: "Mind", Address: "/mind", Icon: "M12 12a2 2 0 0 1 4 0a4 4 0 0 1-8 0a6 6 0 0 1 12 0a8 8 0 0 1-16 0"},
			{Name: "Control", Address: "/control", Icon: "M3 8h10M18 8h3M3 16h3M11 16h10M13 8a2.5 2.5 0 1 0 5 0a2.5 2.5 0 1 0-5 0M6 16a2.5 2.5 0 1 0 5 0a2.5 2.5 0 1 0-5 0"},
		}
	}
	for i, it := range items {
		items[i].Current = current == it.Name
	}
	return items
}
