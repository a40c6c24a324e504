package surroundings

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/stream"
)

// Connected is the type of the event whose Data lists all the connections that the mind knows of.
const Connected = "connected"

type connectedData struct {
	Names []string `json:"names"`
}

// announced is what the mind has been told.
type announced struct {
	Names []string
	// Awake is set once the mind has taken a turn. What was connected before that is no news.
	Awake bool
}

func (a *announced) apply(e event.Event) {
	if e.Type == Connected {
		a.Names = event.Unpack[connectedData](e.Data).Names
	}
	a.Awake = a.Awake || e.InReply()
}

// connection is a service, an MCP server or a source. Its name includes its kind.
type connection struct{ name, use string }

func (s *surroundings) connections() (all []connection) {
	cfg := s.k.Config()
	for _, service := range cfg.Services {
		all = append(all, connection{
			"service " + service.Name, fmt.Sprintf("Reach it at http://%s.mull/. %s", service.Name, service.About),
		})
	}
	for _, server := range cfg.MCP {
		all = append(all, connection{
			"MCP server " + server.Name, fmt.Sprintf("`mull mcp list %s` shows its tools. %s", server.Name, server.About),
		})
	}
	for _, source := range s.Sources() {
		all = append(all, connection{"source " + source.Name, "`mull source items` shows what it brings."})
	}
	return all
}

// announce tells the mind of each connection that was added or removed, also while mull was stopped.
// Otherwise it would not learn of one until the cached part of the prompt is next written.
func (s *surroundings) announce(context.Context) error {
	known := stream.View(s.announced, func(a *announced) announced { return announced{slices.Clone(a.Names), a.Awake} })
	var names, news []string
	for _, c := range s.connections() {
		names = append(names, c.name)
		if !slices.Contains(known.Names, c.name) {
			news = append(news, strings.TrimSpace(fmt.Sprintf("The owner has added the %s. %s", c.name, c.use)))
		}
	}
	added := len(news) > 0
	for _, name := range known.Names {
		if !slices.Contains(names, name) {
			news = append(news, fmt.Sprintf("The owner has removed the %s.", name))
		}
	}
	if len(news) == 0 {
		return nil
	}
	events := []event.Event{{Type: Connected, Data: event.Pack(connectedData{names})}}
	if known.Awake {
		events = append(events, event.Event{
			Type: event.Observation, Origin: "settings", Cause: event.Self, Wake: added, Text: strings.Join(news, "\n"),
		})
	}
	return s.k.Stream.Record(events...)
}
