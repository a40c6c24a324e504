package dashboard

import (
	"net/http"

	"github.com/mull-agent/mull/bridges/web"
	"github.com/mull-agent/mull/internal/event"
)

// chatCommand is one entry of the chat's menu.
type chatCommand struct {
	Name string `json:"name"`
	Help string `json:"help"`
}

// commands lists the chat commands that the caller may use in the conversation that they are in.
func (s *server) commands(w http.ResponseWriter, r *http.Request) {
	device := deviceOf(r)
	list := []chatCommand{}
	for _, c := range s.mindOf(device).Inbox.Commands() {
		if !c.OwnerOnly || device.Person == event.Owner {
			list = append(list, chatCommand{c.Name, c.Help})
		}
	}
	reply(w, http.StatusOK, struct {
		Commands []chatCommand `json:"commands"`
	}{list})
}

// decisions lists what waits for the caller's choice, in whichever chat it was put to them.
func (s *server) decisions(w http.ResponseWriter, r *http.Request) {
	device := deviceOf(r)
	list := []chatEvent{}
	for _, h := range s.homesOf(device) {
		for _, id := range h.Decisions.For(device.Person) {
			asked, err := h.Stream.Get(id)
			if err != nil {
				s.fail(w, r, err)
				return
			}
			c := chatEvent{Seq: id, Private: h.private, Time: asked.Time, Type: asked.Type}
			c.put(h, asked)
			list = append(list, c)
		}
	}
	reply(w, http.StatusOK, struct {
		Decisions []chatEvent `json:"decisions"`
	}{list})
}

// countDecisions is the number on the navigation's badge.
func (s *server) countDecisions(device web.Device) (count int) {
	for _, h := range s.homesOf(device) {
		count += len(h.Decisions.For(device.Person))
	}
	return count
}
