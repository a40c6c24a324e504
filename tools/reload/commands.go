package reload

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/sandbox"
	"github.com/mull-agent/mull/tools"
	"github.com/mull-agent/mull/tools/history"
	"github.com/mull-agent/mull/tools/skills"
)

type commands struct {
	*cli.Call
	reloader *Reloader
	box      sandbox.Sandbox
}

// Commands returns changes, diff and revert.
func Commands(call *cli.Call, r *Reloader, box sandbox.Sandbox) []*cobra.Command {
	c := commands{call, r, box}
	return []*cobra.Command{c.changesCommand(), c.diffCommand(), c.revertCommand(), c.mendCommand()}
}

// MendCommand is the hidden command by which `mull verify --repair` has the home's holder mend the history.
const MendCommand = "mend-history"

func (c commands) mendCommand() *cobra.Command {
	const short = "The part of verify --repair that runs in the kernel"
	cmd := c.Command(MendCommand, short, cobra.NoArgs, func(ctx context.Context, _ []string) error {
		if _, err := c.reloader.history.Mend(ctx); err != nil {
			return err
		}
		return c.reloader.Record(ctx)
	})
	cmd.Hidden = true
	return cmd
}

// mindPath turns an optional path, as the caller may write it, into one within the mind.
func (c commands) mindPath(args []string) string {
	name := path.Clean(strings.Join(args, ""))
	for _, mind := range []string{string(c.Kernel.Mind), c.box.Info().Mind, "mind", "."} {
		if rest, ok := strings.CutPrefix(name+"/", mind+"/"); ok {
			return strings.TrimSuffix(rest, "/")
		}
	}
	return name
}

func (c commands) changesCommand() *cobra.Command {
	const short = "List the changes to the mind's files, newest first"
	const listedByDefault = 30
	var n int
	var cmd *cobra.Command
	cmd = c.Command("changes [PATH]", short, cobra.MaximumNArgs(1), func(ctx context.Context, args []string) error {
		if n < 0 {
			return cli.Usagef("-n is how many changes to list, so it cannot be %d", n)
		}
		if !c.JSON && !cmd.Flags().Changed("number") {
			n = listedByDefault
		}
		changes, err := c.reloader.Changes(ctx, n, c.mindPath(args))
		if err != nil {
			return err
		}
		return cli.List(c.Call, changes, "Nothing has changed yet.", "ID\tTIME\tBY\tPATHS", c.changeRow)
	})
	cmd.Long = short + ".\n\nBY names the block that made a change, by its event. " +
		`"outside" is a change that no turn made: an editor, a thinker or a background process.`
	cmd.Flags().IntVarP(&n, "number", "n", 0, "only the newest N, or with 0 all (default: 30, or all with --json)")
	return c.WithJSON(cli.ForAgent(cmd))
}

func (c commands) changeRow(change history.Change) []string {
	by := change.By
	if change.Command != 0 {
		by += " #" + cli.Number(change.Command)
	}
	if change.Note != "" {
		by += " (" + change.Note + ")"
	}
	return []string{change.ID, c.When(change.Time), by, change.Files()}
}

// target reads the argument of diff or revert, which is an id or, with --shipped, a path.
func (c commands) target(args []string, shipped bool) history.Target {
	return history.Target{ID: strings.Join(args, ""), Path: c.mindPath(args), Shipped: shipped}
}

func (c commands) diffCommand() *cobra.Command {
	var shipped bool
	cmd := c.Command("diff ID", "Show what a change did", cobra.MaximumNArgs(1),
		func(ctx context.Context, args []string) error { return c.diff(ctx, c.target(args, shipped)) })
	cmd.Example = "  mull diff c12\n  mull diff --shipped persona.md"
	cmd.Flags().BoolVar(&shipped, "shipped", false,
		"show how the built-in files, or those at a path, differ from this release's")
	return cli.ForAgent(cmd)
}

func (c commands) diff(ctx context.Context, t history.Target) error {
	if t.ID == "" && !t.Shipped {
		return cli.Usagef("name a change, such as c12; `mull changes` lists them")
	}
	patch, err := c.reloader.Diff(ctx, t)
	if err != nil {
		return err
	}
	if patch == "" {
		c.Note("There is no difference.")
		return nil
	}
	return c.Printf("%s", strings.TrimSuffix(c.Kernel.Scrub(patch), "\n"))
}

func (c commands) revertCommand() *cobra.Command {
	var to string
	var shipped, force bool
	cmd := c.Command("revert ID", "Undo a change, or everything since a time", cobra.MaximumNArgs(1),
		func(ctx context.Context, args []string) error {
			return c.revert(ctx, c.target(args, shipped), to, force)
		})
	cmd.Example = "  mull revert c12\n  mull revert --to 9h\n  mull revert --shipped thinkers/mind/prompt.md"
	cmd.Flags().StringVar(&to, "to", "",
		"put every file back as it was at this `TIME`: 9h, 14:30, yesterday or \"2026-03-01 23:00\"")
	cmd.Flags().BoolVar(&shipped, "shipped", false, "give the built-in files at a path this release's version")
	cmd.Flags().BoolVar(&force, "force", false, "give up later edits that are in the way")
	return c.WithJSON(cli.ForAgent(cmd))
}

func (c commands) revert(ctx context.Context, t history.Target, to string, force bool) (err error) {
	named, timed := t.ID != "", to != ""
	if named == timed || (t.Shipped && timed) {
		return cli.Usagef("give one of a change's ID, --to TIME and --shipped PATH; `mull changes` lists the changes")
	}
	if t.Since, err = c.PastTime(to); err != nil {
		return err
	}
	if t.Since.After(c.Kernel.Clock.Now()) {
		return cli.Usagef("%s has not come yet; for last night, give the date too, or how long ago, such as 9h",
			c.When(t.Since))
	}
	change, err := c.reloader.Revert(ctx, c.Caller, t, force)
	if err != nil {
		return err
	}
	done := "There was nothing to undo."
	if change.ID != "" {
		done = fmt.Sprintf("Reverted %s. That is change %s, which can be reverted in turn.", change.Files(), change.ID)
	}
	return c.One(change, "%s", strings.Join(append([]string{done}, change.Notes...), "\n"))
}

type skillCommands struct {
	*cli.Call
	skills   *skills.Skills
	reloader *Reloader
	box      sandbox.Sandbox
}

// SkillCommand returns `mull skill`. Adding or removing a skill is one change in the history.
func SkillCommand(call *cli.Call, all *skills.Skills, r *Reloader, box sandbox.Sandbox) *cobra.Command {
	c := skillCommands{call, all, r, box}
	list := c.Command("list", "List the skills, and what is wrong with any", cobra.NoArgs, c.list)
	show := c.Command("show NAME", "Print a skill's instructions", cobra.ExactArgs(1), c.show)
	remove := c.Command("remove NAME", "Delete a skill; `mull revert` brings it back", cobra.ExactArgs(1), c.remove)
	return cli.Parent("skill", "Install and read skills",
		c.WithJSON(cli.ForAgent(list)), c.WithJSON(cli.ForAgent(show)), c.addCommand(), cli.ForAgent(remove))
}

func (c skillCommands) list(context.Context, []string) error {
	entries, listErr := c.skills.List() // whatever could be listed is still printed
	err := tools.Print(c.Call, entries, "There are no skills; `mull skill add` installs one.")
	return errors.Join(listErr, err)
}

func (c skillCommands) show(_ context.Context, args []string) error {
	skill, err := c.skills.Get(args[0])
	if err != nil {
		return err
	}
	if skill.Description == "" {
		return errors.New(skill.Problem)
	}
	if skill.Problem != "" {
		c.Note("%s", skill.Problem)
	}
	mind := c.box.Info().Mind
	if c.Caller.Owner {
		mind = string(c.Kernel.Mind)
	}
	folder := path.Join(mind, "skills", skill.Name)
	skill.Body = strings.ReplaceAll(skill.Body, skills.BaseDir, folder) // for one that was copied in by hand
	return c.One(skill, "%s: %s\nIts files are in %s.\n\n%s", skill.Name, skill.Description, folder, skill.Body)
}

func (c skillCommands) remove(ctx context.Context, args []string) error {
	err := c.reloader.Edit(ctx, c.Caller, func() error { return c.skills.Remove(args[0]) })
	return c.Did(err, "Removed "+args[0]+".")
}

func (c skillCommands) addCommand() *cobra.Command {
	var opts skills.AddOptions
	const short = "Install the skills in a folder, an archive, a git URL or a folder on GitHub"
	cmd := c.Command("add SOURCE", short, cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		opts.Source = args[0]
		opts.Mind = c.box.Info().Mind
		return c.add(ctx, opts)
	})
	cmd.Example = "  mull skill add ./pdf\n  mull skill add pdf.zip\n" +
		"  mull skill add https://example.com/team/skills.git --only pdf\n" +
		"  mull skill add https://github.com/team/skills/tree/main/pdf"
	cmd.Flags().StringVar(&opts.Only, "only", "", "take only the skill with this `NAME` from a collection")
	cmd.Flags().BoolVar(&opts.Replace, "force", false, "replace a skill of the same name")
	return c.WithJSON(cli.ForAgent(cmd))
}

func (c skillCommands) add(ctx context.Context, opts skills.AddOptions) error {
	archive, err := c.Output(ctx, skills.Fetch(c.Dir, opts.Source)...)
	if err != nil {
		return err
	}
	// The archive is read first, since a slow download must not hold up the history.
	bundle, err := skills.Unpack(archive)
	err = errors.Join(err, archive.Close())
	if err != nil {
		return fmt.Errorf("%s: %w", opts.Source, err)
	}
	var added []skills.Skill
	err = c.reloader.Edit(ctx, c.Caller, func() (err error) {
		added, err = c.skills.Add(bundle, opts)
		return err
	})
	errs := []error{err} // some skills may have been added although others were wrong
	for _, skill := range added {
		errs = append(errs, c.One(skill.Entry, "Added %s: %s", skill.Name, text.Line(skill.Description, 100)))
		for _, warning := range skill.Needs.Warnings(ctx, c.box) {
			c.Note("Warning: %s %s", skill.Name, warning)
		}
	}
	return errors.Join(errs...)
}
