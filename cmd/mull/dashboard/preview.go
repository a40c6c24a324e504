package dashboard

import (
	"net/http"

	"github.com/mull-agent/mull/cmd/mull/dashboard/view"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/tools/preview"
)

// routePreviews adds the page that a preview's link leads to. It frames the content, and its
// policy keeps that frame from going to any address but the preview's own.
func (s *server) routePreviews() {
	page := newPage("preview")
	frame := view.Frame{Title: "Preview", Bare: true, Styles: []string{"/static/preview.css"}}
	s.mux.Handle("GET /preview/{id}", s.paired(func(w http.ResponseWriter, r *http.Request) {
		shown, content, ok := s.home.PreviewServer.Admit(r.PathValue("id"), deviceOf(r))
		if !ok {
			s.refuse(w, r, http.StatusNotFound, "This preview has ended, or is for someone else. Ask for a new link.")
			return
		}
		w.Header().Set("Content-Security-Policy", policy+"; frame-src "+s.home.PreviewServer.Sources(r, content))
		ends := text.When(shown.Ends, s.home.Clock.Now(), s.home.Zone())
		page.Render(w, r, frame, struct{ Name, Ends, Content, Permissions string }{
			s.home.Config().Name, ends, content, preview.Permissions,
		})
	}))
}
