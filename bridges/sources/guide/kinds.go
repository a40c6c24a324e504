package guide

import (
	"context"
	"crypto/rand"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"mvdan.cc/sh/v3/shell"

	"github.com/mull-agent/mull/internal/home"
	"github.com/mull-agent/mull/internal/login/signin"
)

func (w *walk) command(ctx context.Context, place string) (err error) {
	w.wizard.Say(`The program runs on this machine, and prints lines such as ` +
		`{"id":"1","title":"…","to_me":true}, or plain text.`)
	if place, err = w.require(ctx, place, "The program, with its arguments"); err != nil {
		return err
	}
	w.table.Command, err = shell.Fields(place, w.wizard.Getenv)
	if err != nil || len(w.table.Command) == 0 {
		return errors.New("that is not one program with its arguments; put anything more in a script")
	}
	if strings.Contains(w.table.Command[0], "/") {
		w.table.Command[0], err = w.absolute(w.table.Command[0])
	}
	return err
}

func (w *walk) folder(ctx context.Context, place string) (err error) {
	if place, err = w.require(ctx, place, "The folder, or git repository"); err != nil {
		return err
	}
	if w.table.Folder, err = w.absolute(place); err != nil {
		return err
	}
	if _, err := home.Home(w.wizard.Home).Apart(w.table.Folder); err != nil {
		return err
	}
	if w.given.mount {
		w.table.Mount = true
		return nil
	}
	w.table.Mount, err = w.wizard.Confirm(ctx, "May the agent read everything in it?", false)
	return err
}

func (w *walk) webhook(ctx context.Context, _ string) error {
	w.table.Webhook = true
	w.table.SecretEnv = w.addSecret("secret", rand.Text())
	return w.askAddresses(ctx, "If GitHub will call it, your login there")
}

func (w *walk) feed(ctx context.Context, place string) (err error) {
	w.table.Feed, w.table.FeedEnv, err = w.document(ctx, place, "The feed's address", false)
	return err
}

func (w *walk) calendar(ctx context.Context, place string) (err error) {
	const question = "The calendar's iCalendar (.ics) address, or its file"
	w.table.Calendar, w.table.CalendarEnv, err = w.document(ctx, place, question, true)
	if err != nil {
		return err
	}
	return w.askAddresses(ctx, "The mail addresses that your invitations go to")
}

func (w *walk) mail(ctx context.Context, place string) (err error) {
	if w.table.Mail, err = w.require(ctx, place, "The IMAP server, such as imap.example.com"); err != nil {
		return err
	}
	if !strings.Contains(w.table.Mail, "://") {
		w.table.Mail = "imaps://" + w.table.Mail
	}
	if w.table.User, err = w.require(ctx, w.given.user, "The user name, which is often the mail address"); err != nil {
		return err
	}
	prove := w.password
	if w.given.oauth.Given() {
		prove = w.logIn
	}
	if err := prove(ctx); err != nil {
		return err
	}
	return w.askAddresses(ctx, "Your other mail addresses")
}

func (w *walk) password(ctx context.Context) error {
	password, err := w.wizard.Saved(w.given.passwordEnv)
	if err == nil && password == "" {
		password, err = w.wizard.Secret(ctx, "The password (many providers need an app password, or --oauth)")
	}
	w.table.PasswordEnv = w.addSecret("password", password)
	return err
}

func (w *walk) logIn(ctx context.Context) error {
	u, err := url.Parse(w.table.Mail)
	if err != nil {
		return err
	}
	w.given.oauth.ForMailbox(u.Hostname())
	w.table.OAuth = true
	w.login, err = signin.Run(ctx, w.wizard, w.given.oauth)
	return err
}

// document asks for a file or a URL. One that may be a secret is kept as one.
func (w *walk) document(
	ctx context.Context, place, question string, secret bool,
) (address, variable string, err error) {
	if place, err = w.require(ctx, place, question); err != nil {
		return "", "", err
	}
	if lacksScheme(place) {
		place = "https://" + place
	}
	if place, err = w.absolute(place); err != nil {
		return "", "", err
	}
	if u, err := url.Parse(place); err == nil && u.Host != "" && (secret || u.User != nil || u.RawQuery != "") {
		return "", w.addSecret("url", place), nil
	}
	return place, "", nil
}

// lacksScheme reports whether a place is such as example.com/rss, and not a path.
func lacksScheme(place string) bool {
	host, _, hasPath := strings.Cut(place, "/")
	if !hasPath || strings.Contains(place, "://") || !strings.Contains(strings.Trim(host, "."), ".") {
		return false
	}
	_, err := os.Stat(host)
	return err != nil
}

// require asks a question that needs an answer, unless the answer was given already.
func (w *walk) require(ctx context.Context, given, question string) (string, error) {
	if given != "" {
		return given, nil
	}
	return w.wizard.Ask(ctx, question, "", func(answer string) error {
		if answer == "" {
			return errors.New("this is needed")
		}
		return nil
	})
}

// absolute returns a path from the root, and a URL as it is.
func (w *walk) absolute(place string) (string, error) {
	if strings.Contains(place, "://") {
		return place, nil
	}
	if rest, ok := strings.CutPrefix(place, "~/"); ok {
		place = filepath.Join(w.wizard.Getenv("HOME"), rest)
	}
	return filepath.Abs(place)
}

// addSecret holds a secret until the source is saved, and returns the name of its variable.
func (w *walk) addSecret(what, value string) (variable string) {
	w.secrets[w.table.Variable(what)] = value
	return w.table.Variable(what)
}

func (w *walk) askAddresses(ctx context.Context, question string) error {
	if len(w.given.me) > 0 {
		w.table.Me = w.given.me
		return nil
	}
	answer, err := w.wizard.Ask(ctx, question+" (Enter for none)", "", nil)
	w.table.Me = strings.Fields(strings.ReplaceAll(answer, ",", " "))
	return err
}
