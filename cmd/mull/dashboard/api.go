package dashboard

import (
	"encoding/json"
	"errors"
	"net/http"

	"github.com/mull-agent/mull/bridges/web"
	"github.com/mull-agent/mull/cmd/mull/app"
	"github.com/mull-agent/mull/cmd/mull/dashboard/view"
	"github.com/mull-agent/mull/internal/event"
)

// problem is the body of every error of the API.
type problem struct {
	Error string `json:"error"`
}

func reply[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // this fails only if the caller has gone
}

// fail answers for a fault of the kernel's. Its words may name paths, which are not a member's to see.
func (s *server) fail(w http.ResponseWriter, r *http.Request, err error) {
	why := "That did not work. Try again in a moment, and tell the owner if it keeps happening."
	if deviceOf(r).Person == event.Owner {
		why = "That did not work: " + s.home.Scrub(err.Error())
	}
	if r.Context().Err() == nil {
		s.home.Log.Info("web: " + err.Error()) // not a problem for status, since it may quote a private stream
	}
	s.refuse(w, r, http.StatusServiceUnavailable, why)
}

func (s *server) status(w http.ResponseWriter, r *http.Request) {
	body := struct {
		Name string `json:"name"`
		*app.Status
		Chat chatStatus `json:"chat"`
	}{Name: s.home.Config().Name}
	var err error
	device := deviceOf(r)
	body.Chat, err = s.chatStatus(r.Context(), device)
	if err == nil && device.Person == event.Owner {
		body.Status = new(app.Status)
		*body.Status, err = s.home.Status()
	}
	if err != nil {
		s.fail(w, r, err)
		return
	}
	reply(w, http.StatusOK, body)
}

func (s *server) seen(w http.ResponseWriter, r *http.Request) {
	s.home.Web.Seen(deviceOf(r).Account)
	w.WriteHeader(http.StatusNoContent)
}

func (s *server) pushKey(w http.ResponseWriter, r *http.Request) {
	key, err := s.home.Web.Push.Key()
	if err != nil {
		s.fail(w, r, err)
		return
	}
	reply(w, http.StatusOK, struct {
		Key string `json:"key"`
	}{key})
}

func (s *server) subscribe(w http.ResponseWriter, r *http.Request) {
	var subscription web.Subscription
	err := web.ErrSubscription
	if json.NewDecoder(r.Body).Decode(&subscription) == nil {
		err = s.home.Web.Push.Subscribe(deviceOf(r).ID, subscription)
	}
	switch {
	case errors.Is(err, web.ErrSubscription):
		reply(w, http.StatusBadRequest, problem{err.Error()})
	case err != nil:
		s.fail(w, r, err)
	default:
		w.WriteHeader(http.StatusNoContent)
	}
}

func (s *server) unsubscribe(w http.ResponseWriter, r *http.Request) {
	if err := s.home.Web.Push.Unsubscribe(deviceOf(r).ID); err != nil {
		s.fail(w, r, err)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

// refuse says why not, as JSON to the API and as a page otherwise.
func (s *server) refuse(w http.ResponseWriter, r *http.Request, status int, why string) {
	if isAPI(r) {
		reply(w, status, problem{why})
		return
	}
	title := refusalTitle(status)
	s.refusalPage.Render(w, r, view.Frame{Title: title, Status: status}, struct{ Title, Why string }{title, why})
}

func refusalTitle(status int) string {
	switch status {
	case http.StatusNotFound:
		return "Nothing here"
	case http.StatusForbidden:
		return "This page is the owner’s"
	case http.StatusTooManyRequests:
		return "Too much at once"
	}
	return "Something went wrong"
}
