package gate

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/sandbox/gate/rules"
)

func (c commands) addRuleCommand() *cobra.Command {
	var limit int
	const use = "add SERVICE {METHOD PATH | push REPOSITORY BRANCH | call TOOL}"
	cmd := c.Command(use, "Let a kind of write through, up to a daily limit", cobra.RangeArgs(3, 4),
		func(_ context.Context, args []string) error { return c.addRule(args, limit) })
	cmd.Flags().IntVar(&limit, "limit", rules.DailyLimit, "the most a day")
	cmd.Example = "  mull rules add git push team/app 'ada/*' --limit 50\n" +
		"  mull rules add github POST '/repos/team/app/issues/*/comments'\n" +
		"  mull rules add notes call add_page"
	return cmd
}

func (c commands) addRule(args []string, limit int) error {
	if c.gate.readOnly() {
		return errReadOnly
	}
	if limit < 1 || limit > rules.MaxLimit {
		return cli.Usagef("--limit takes a count from 1 to %d", rules.MaxLimit)
	}
	pattern, err := patternOf(c.gate.k.Config(), args)
	if err != nil {
		return cli.Usage(err)
	}
	id, err := c.gate.Rules.Add(pattern, limit)
	if err != nil {
		return err
	}
	return c.Printf("Rule %d lets through up to %d a day of: %s", id, limit, pattern)
}

// patternOf turns the arguments of `mull rules add` into a pattern.
func patternOf(cfg *config.Config, args []string) (string, error) {
	name, verb, target := args[0], strings.ToUpper(args[1]), args[2]
	if (verb == "PUSH") != (len(args) == 4) || strings.ContainsFunc(strings.Join(args, ""), unicode.IsSpace) {
		return "", errors.New("write SERVICE METHOD PATH, SERVICE push REPOSITORY BRANCH, or SERVER call TOOL")
	}
	if verb == "CALL" {
		if !slices.ContainsFunc(cfg.MCP, func(m config.MCP) bool { return m.Name == name }) {
			return "", fmt.Errorf("config.toml has no MCP server named %q", name)
		}
		if strings.Contains(target, "*") {
			return "", errors.New("a rule covers one tool; add one for each")
		}
		return rules.ToolPattern(name, url.PathEscape(target)), nil
	}
	i := slices.IndexFunc(cfg.Services, func(s config.Service) bool { return s.Name == name })
	if i < 0 {
		return "", fmt.Errorf("config.toml has no service named %q", name)
	}
	root := cfg.Services[i].URL
	target = "/" + strings.TrimPrefix(strings.TrimPrefix(target, root), "/")
	if err := checkPath(target); err != nil {
		return "", err
	}
	switch verb {
	case "POST", "PUT", "PATCH", "DELETE":
		return rules.Pattern(name, verb, root+target), nil
	case "PUSH":
		ref, err := refOf(args[3])
		repository := root + strings.TrimSuffix(strings.TrimSuffix(target, "/"), ".git") + ".git"
		return rules.Pattern(name, "POST", repository+rules.PushPath) + rules.ToRefs + ref, err
	}
	return "", fmt.Errorf("%q is not a write; use POST, PUT, PATCH, DELETE, push or call", args[1])
}

// checkPath refuses a path that no rule could ever cover.
func checkPath(target string) error {
	path, query, _ := strings.Cut(target, "?")
	partly := func(segment string) bool { return segment != "*" && strings.Contains(segment, "*") }
	switch {
	case strings.Contains(strings.ToLower(path), "graphql"):
		return errors.New("one GraphQL address takes every kind of write, so no rule covers it")
	case strings.Contains(path, rules.PushPath):
		return errors.New("for a push, write SERVICE push REPOSITORY BRANCH")
	case strings.ContainsAny(path, `%;\`) || strings.Contains(path, "//"):
		return errors.New("no rule covers a path with an escape or a doubled slash in it; give only the path")
	case slices.ContainsFunc(strings.Split(path, "/"), partly) || strings.Contains(query, "*"):
		return errors.New("a * stands for one whole segment of the path")
	}
	return nil
}

// refOf returns the ref of a branch. One that starts with refs/ is a ref already.
func refOf(branch string) (string, error) {
	if branch == "" || strings.Contains(strings.TrimSuffix(branch, "*"), "*") {
		return "", errors.New("give a branch, with a * only at its end, as in 'ada/*'")
	}
	if strings.HasPrefix(branch, "refs/") {
		return branch, nil
	}
	return "refs/heads/" + branch, nil
}
