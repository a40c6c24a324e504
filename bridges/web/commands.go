package web

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"runtime"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"rsc.io/qr"

	"github.com/mull-agent/mull/internal/cli"
)

const forUsage = "the `HANDLE` of the person whose it is; a new one becomes a member (default: the owner)"

const httpsAdvice = `A phone needs an HTTPS address to reach the app, install it and get notifications,
and config.toml has none. Set one up in any of these ways:

  Tailscale        tailscale serve --bg %[1]s
                   mull connect phone --url https://MACHINE.TAILNET.ts.net
  A reverse proxy  caddy reverse-proxy --from mull.example.com --to %[1]s
                   mull connect phone --url https://mull.example.com
  Your own         in config.toml, under [web], set listen = "0.0.0.0:7070",
  certificate      public_url, cert_file and key_file

--url saves the address as public_url.`

type commands struct {
	*cli.Call
	bridge *Bridge
}

// Commands returns open, devices and token.
func Commands(call *cli.Call, bridge *Bridge) []*cobra.Command {
	c := commands{call, bridge}
	return []*cobra.Command{c.openCommand(), c.devicesCommand(), c.tokenCommand()}
}

func (c commands) enableWeb(ctx context.Context, publicURL string) error {
	changed, err := c.bridge.Enable(ctx, publicURL)
	if changed && err == nil {
		c.Note("Saved [web] in config.toml. The app listens on %s.", c.Kernel.Config().Web.Listen)
	}
	return err
}

// invite starts the app if need be, and makes a code for a person.
func (c commands) invite(ctx context.Context, person, publicURL string) (Invitation, error) {
	handle, err := cli.Person(person)
	if err != nil {
		return Invitation{}, err
	}
	if err := c.NeedDaemon("to use the web app"); err != nil {
		return Invitation{}, err
	}
	if err := c.enableWeb(ctx, publicURL); err != nil {
		return Invitation{}, err
	}
	return c.bridge.Invite(ctx, handle)
}

func (c commands) openCommand() *cobra.Command {
	run := func(ctx context.Context, _ []string) error {
		p, err := c.invite(ctx, "", "")
		if err != nil {
			return err
		}
		p.URL = p.LinkAt(p.Local)
		if err := c.One(p, "%s", p.URL); err != nil {
			return err
		}
		if c.JSON || !c.StdoutTerminal {
			return nil
		}
		c.Note("If no browser opens, visit that link. It works once, for %.0f minutes.", CodeLife.Minutes())
		opener := "xdg-open"
		if runtime.GOOS == "darwin" {
			opener = "open"
		}
		// In the background, because xdg-open may last as long as the browser does.
		_, err = c.Run(ctx, "sh", "-c", `"$0" "$1" </dev/null >/dev/null 2>&1 &`, opener, p.URL)
		return err
	}
	return c.WithJSON(c.Command("open", "Open the web app in this machine's browser", cobra.NoArgs, run))
}

// PhoneCommand returns `mull connect phone`.
func PhoneCommand(call *cli.Call, bridge *Bridge) *cobra.Command {
	c := commands{call, bridge}
	var person, publicURL string
	run := func(ctx context.Context, _ []string) error {
		p, err := c.invite(ctx, person, publicURL)
		if err != nil {
			return err
		}
		if !c.JSON {
			if err := drawQR(c.Stdout, p.URL, c.Color); err != nil {
				return err
			}
		}
		if err := c.One(p, "%s", p.URL); err != nil {
			return err
		}
		c.Note("\nScan this, or type %s into the app. It pairs one device as %s, within %.0f minutes.",
			p.Code, p.Person, CodeLife.Minutes())
		if !strings.HasPrefix(p.URL, "https:") {
			c.Note("\n"+httpsAdvice, p.Local)
		}
		return nil
	}
	cmd := c.Command("phone", "Pair a phone with the web app, by a QR code", cobra.NoArgs, run)
	cmd.Flags().StringVar(&person, "for", "", forUsage)
	cmd.Flags().StringVar(&publicURL, "url", "", "save this `URL` as public_url, where phones reach the app")
	cmd.Example = "  mull connect phone --url https://mull.example.com\n  mull connect phone --for sam"
	return c.WithJSON(cmd)
}

// drawQR draws two rows of the code on each line. Without colour it takes the terminal to be dark.
func drawQR(w io.Writer, link string, color bool) error {
	code, err := qr.Encode(link, qr.L)
	if err != nil {
		return err
	}
	const margin = 4
	start, end := "", "\n"
	if color {
		start, end = "\x1b[97;40m", "\x1b[0m\n"
	}
	halves := map[[2]bool]string{{false, false}: "█", {false, true}: "▀", {true, false}: "▄", {true, true}: " "}
	var picture strings.Builder
	for y := -margin; y < code.Size+margin; y += 2 {
		picture.WriteString(start)
		for x := -margin; x < code.Size+margin; x++ {
			picture.WriteString(halves[[2]bool{code.Black(x, y), code.Black(x, y+1)}])
		}
		picture.WriteString(end)
	}
	_, err = io.WriteString(w, picture.String())
	return err
}

func (c commands) devicesCommand() *cobra.Command {
	run := func(context.Context, []string) error {
		all, err := c.bridge.Devices.List()
		if err != nil {
			return err
		}
		const none = "Nothing is paired. `mull open` and `mull connect phone` pair a device."
		return cli.List(c.Call, all, none, "ID\tPERSON\tKIND\tNAME\tPAIRED", func(d Device) []string {
			return []string{cli.Number(d.ID), d.Person, d.Kind, d.Name, c.When(d.Paired)}
		})
	}
	devices := c.Command("devices", "List the paired devices and the tokens", cobra.NoArgs, run)
	devices.AddCommand(c.revokeCommand())
	return c.WithJSON(devices)
}

func (c commands) revokeCommand() *cobra.Command {
	run := func(_ context.Context, args []string) (err error) {
		ids := make([]int64, len(args))
		for i, arg := range args {
			if ids[i], err = strconv.ParseInt(arg, 10, 64); err != nil {
				return cli.Usagef("%q is not an id; `mull devices` lists them", arg)
			}
		}
		return c.Did(c.bridge.Devices.Revoke(ids...), "Revoked "+strings.Join(args, ", ")+".")
	}
	return c.Command("revoke ID...", "End devices or tokens, and their open connections", cobra.MinimumNArgs(1), run)
}

func (c commands) tokenCommand() *cobra.Command {
	var person string
	run := func(ctx context.Context, args []string) error {
		handle, err := cli.Person(person)
		if err != nil {
			return err
		}
		if err := c.enableWeb(ctx, ""); err != nil {
			return err
		}
		device, secret, err := c.bridge.Devices.NewToken(handle, cmp.Or(strings.Join(args, ""), "script"))
		if err != nil {
			return fmt.Errorf("no token was made: %w", err)
		}
		c.Note("This token speaks as %s, and is shown only now. `mull devices revoke %d` ends it.", handle, device.ID)
		return c.One(struct {
			Device
			Token string `json:"token"`
		}{device, secret}, "%s", secret)
	}
	cmd := c.Command("token [NAME]", "Make a bearer token for the HTTP API", cobra.MaximumNArgs(1), run)
	cmd.Flags().StringVar(&person, "for", "", forUsage)
	cmd.Example = `  curl -H "Authorization: Bearer $(mull token backup)" http://127.0.0.1:7070/api/status`
	return c.WithJSON(cmd)
}
