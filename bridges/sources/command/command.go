// Package command is the source that runs a program of the owner's on the host.
//
// Whatever goes wrong, the whole items that it printed are kept.
package command

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/mull-agent/mull/bridges/sources"
	"github.com/mull-agent/mull/bridges/sources/internal/host"
	"github.com/mull-agent/mull/bridges/sources/internal/records"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/internal/zonename"
)

// noPermission is EX_NOPERM of sysexits.h.
const noPermission = 77

type source struct {
	config.Source
	env sources.Env
}

// New returns the source for a table with a command.
func New(c config.Source, env sources.Env) sources.Source { return source{c, env} }

func (s source) Pull(ctx context.Context, _ sources.Request) sources.Result {
	program := host.Program{Args: s.Command, Dir: string(s.env.Home), Env: os.Environ()}
	if s.KeyEnv != "" {
		key := s.env.Secret(s.KeyEnv)
		if key == "" {
			return sources.Unset(s.KeyEnv)
		}
		program.Env = append(program.Env, s.KeyEnv+"="+key)
	}
	printed, err := program.Run(ctx)
	output := strings.TrimSpace(text.Decode(printed))
	result, isText := parse(output, s.env.Config().Location)
	switch {
	case err != nil:
		return failed(err, result.Items)
	case isText:
		return sources.Result{State: sources.Complete, Items: []sources.Item{{ID: "output", Text: output}}}
	}
	return result
}

func failed(err error, items []sources.Item) sources.Result {
	result := sources.Result{State: sources.Unavailable, Problem: err.Error(), Items: items}
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case exited && exit.ExitCode() == noPermission:
		result.State = sources.Unauthorized
	case errors.Is(err, host.ErrFlood):
		result.State = sources.Partial
		result.Problem += "; have it print only recent items"
	case len(items) > 0:
		result.State = sources.Partial
	}
	return result
}

// parse reads the items in a program's output, or reports that it is plain text.
func parse(output string, zone *time.Location) (result sources.Result, isText bool) {
	meantAsJSON := records.Opens(output) || output == "{"
	bad := 0
	first := ""
	for i, record := range records.Split(output) {
		item, err := records.Item(record, zone)
		if errors.Is(err, zonename.ErrUnclear) {
			result.Problem, err = records.Untimed(item, err), nil
		}
		if err == nil {
			result.Items = append(result.Items, item)
			continue
		}
		if bad == 0 {
			first = fmt.Sprintf("number %d: %v", i+1, err)
		}
		bad++
		meantAsJSON = meantAsJSON || records.Opens(record)
	}
	switch {
	case bad == 0 && result.Problem != "":
		result.State = sources.Partial
		return result, false
	case bad == 0:
		result.State = sources.Complete
		return result, false
	case len(result.Items) > 0:
		result.State = sources.Partial
	case meantAsJSON:
		result.State = sources.Malformed
	default:
		return result, true
	}
	result.Problem = fmt.Sprintf("%s could not be read (%s); print one JSON object with an id on each line",
		text.Count(bad, "item"), first)
	return result, false
}
