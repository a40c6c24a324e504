package mail

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-imap/v2/imapclient"

	"github.com/mull-agent/mull/bridges/sources"
	"github.com/mull-agent/mull/bridges/sources/internal/dovecottest"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/home"
	"github.com/mull-agent/mull/internal/login"
	"github.com/mull-agent/mull/internal/login/logintest"
)

func TestMailIsOnlyReadAndAnAnswerIsNoticed(t *testing.T) {
	server := dovecottest.Start(t, "password")
	server.Put("To: sam@example.com\nSubject: Lunch?\n\nAt noon.\n", "Cc: sam@example.com\nSubject: Big\n\n"+strings.Repeat("many words\n", 100_000))
	table := config.Source{Mail: "imaps://" + server.Secure + "/INBOX", User: "sam", PasswordEnv: "KEY"}
	env := withPassword()
	if r := New(table, env).Pull(t.Context(), sources.Request{}); r.State != sources.Unavailable || !strings.Contains(r.Problem, "certificate") {
		t.Errorf("a server that is not trusted: %+v", r)
	}
	s := source{table, env, &tls.Config{RootCAs: server.Roots}}
	first := s.Pull(t.Context(), sources.Request{First: true})
	if first.State != sources.Complete || len(first.Items) != 2 || !first.Items[0].ToMe || first.Items[1].ToMe || len(first.Items[1].Text) > maxMessage {
		t.Fatalf("%.200v", first)
	}
	server.Do(func(c *imapclient.Client) error {
		messages, err := c.Fetch(imap.SeqSetNum(1, 2), &imap.FetchOptions{Flags: true}).Collect()
		if err != nil || slices.ContainsFunc(messages, func(m *imapclient.FetchMessageBuffer) bool { return slices.Contains(m.Flags, imap.FlagSeen) }) {
			return fmt.Errorf("a message was marked as read: %w", err)
		}
		return c.Store(imap.SeqSetNum(1), &imap.StoreFlags{Op: imap.StoreFlagsAdd, Flags: []imap.Flag{imap.FlagAnswered}}, nil).Close()
	})
	if r := s.Pull(t.Context(), sources.Request{Marks: first.Marks}); len(r.Items) != 1 || !r.Items[0].Done || r.Items[0].ID != first.Items[0].ID {
		t.Errorf("%.200v", r)
	}
}

// distant is a connection to the test's server that does not seem to be on this machine.
type distant struct{ net.Conn }

func (distant) RemoteAddr() net.Addr { return &net.UnixAddr{Name: "elsewhere"} }

func TestAServerElsewhereNeedsSTARTTLSAndATrustedCertificate(t *testing.T) {
	server := dovecottest.Start(t, "password")
	startTLS := func(roots *x509.CertPool) error {
		conn, err := net.Dial("tcp", server.Plain)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		client, err := source{trust: &tls.Config{RootCAs: roots}}.secure(t.Context(), distant{conn}, &url.URL{Scheme: "imap", Host: server.Plain})
		if err != nil {
			return err
		}
		defer client.Close()
		return client.Login("sam", "password").Wait()
	}
	if err := startTLS(server.Roots); err != nil {
		t.Errorf("a trusted server: %v", err)
	}
	if err := startTLS(x509.NewCertPool()); err == nil {
		t.Error("a server that is not trusted took the password")
	}
}

func TestAServerElsewhereWithNoSTARTTLSIsRefused(t *testing.T) {
	near, far := net.Pipe()
	defer near.Close()
	go func() {
		defer far.Close()
		fmt.Fprint(far, "* OK [CAPABILITY IMAP4rev1] ready\r\n")
		for lines := bufio.NewScanner(far); lines.Scan(); {
			tag, _, _ := strings.Cut(lines.Text(), " ")
			fmt.Fprint(far, tag, " BAD there is no TLS here\r\n")
		}
	}()
	_, err := source{trust: &tls.Config{}}.secure(t.Context(), near, &url.URL{Scheme: "imap", Host: "mail.invalid"})
	if err == nil || !strings.Contains(err.Error(), "no TLS here") {
		t.Errorf("got %v", err)
	}
}

func messages() map[string]string {
	const parts = "Content-Type: multipart/mixed; boundary=b\n\n--b\n\nsee file\n--b\nContent-Type: application/pdf; name=a.pdf\n\ncut sho"
	const either = "Content-Type: multipart/alternative; boundary=b\n\n--b\n"
	const meeting = "BEGIN:VCALENDAR\nBEGIN:VEVENT\nDTSTART:20260302T150000Z\nSUMMARY:Tea\nEND:VEVENT\nEND:VCALENDAR\n"
	const split = "Content-Type: multipart/mixed; boundary=b\n\n--b\n\nabove\n--b\nContent-Type: image/png\n\n\n--b\n\nbelow\n--b--"
	return map[string]string{
		"Subject: =?gbk?B?0LvQuw==?=\nContent-Type: text/plain; charset=gb2312\n\n\xd0\xbb":      "谢谢|谢|false",
		either + "\nUse HTML.\n--b\nContent-Type: text/html\n\n<p>At 07:15.\n--b--":              "(no subject)|At 07:15.|false",
		either + "\nCome.\n--b\nContent-Type: text/calendar\n\n" + meeting + "--b--":             "(no subject)|Event: Tea, Mon 2 Mar 2026 15:00 UTC\n\nCome.|false",
		"Content-Disposition: attachment; filename*0*=iso-8859-1''Gr%FC; filename*1*=n.pdf\n\nx": "(no subject)|\n\nAttached: Grün.pdf|false",
		split: "(no subject)|above\n\nbelow\n\nAttached: image/png|false",
		"Subject: =?iso-8859-1?q?Gr=FC=DFe?=\n again\nContent-Type: text/plain; charset=koi8-r\n\n\xc4\xc1":                               "Grüße again|да|false",
		"Subject: café\nTo: Sam <SAM+shop@example.com>\nContent-Type: text/html\n\n<style>p{}</style><p>a &amp; b<p>c":                    "café|a & b\nc|true",
		"Subject: x\nContent-Type: text/plain; charset=iso-2022-jp\nContent-Transfer-Encoding: base64\n\nGyRCRnxLXBsoQg==":                "x|日本|false",
		"Subject: x\nnot a header\nTo: broken <<sam@example.com\nContent-Type: text/plain; charset=nonsense\n\nhi":                        "x|hi|true",
		"Subject: x\nTo: sam@example.com\nList-Unsubscribe: <mailto:a@example.com>\nContent-Transfer-Encoding: quoted-printable\n\na=\nb": "x|ab|false",
		"To: \"sam@example.com\" <kim@example.com>\n" + parts:                                                                             "(no subject)|see file\n\nAttached: a.pdf|false",
	}
}

func TestMessagesAsTheyAreReallyWritten(t *testing.T) {
	for raw, want := range messages() {
		item := readMessage([]byte(raw), []string{"sam@example.com"}, time.UTC)
		if got := fmt.Sprint(item.Title, "|", item.Text, "|", item.ToMe); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func FuzzReadMessage(f *testing.F) {
	for raw := range messages() {
		f.Add([]byte(raw))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		if item := readMessage(raw, nil, time.UTC); item.ID == "" || item.Title == "" {
			t.Fatalf("%+v", item)
		}
	})
}

func withPassword() sources.Env {
	return sources.Env{
		Secret: func(string) string { return "password" },
		Config: func() *config.Config { return &config.Config{Location: time.UTC} },
	}
}

func TestWhatLiesBeyondALargeAttachmentIsRead(t *testing.T) {
	message := "Subject: Scans\nDate: Mon, 2 Mar 2026 09:00:00 PST\nMIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=b\n\n"
	for _, name := range []string{"=a.pdf", "=b.pdf", "*=iso-8859-1''%FC.pdf"} {
		message += "--b\nContent-Type: application/pdf\nContent-Disposition: attachment; filename" + name + "\n\n" +
			strings.Repeat("0123456789\n", 30_000)
	}
	server := dovecottest.Start(t, "password")
	server.Put(message + "--b\nContent-Type: multipart/alternative; boundary=c\n\n--c\n\nstub\n--c\nContent-Type: text/html\n\n<p>Sign these.\n--c--\n--b--\n")
	table := config.Source{Mail: "imap://" + server.Plain, User: "sam", PasswordEnv: "KEY"}
	r := New(table, withPassword()).Pull(t.Context(), sources.Request{})
	if len(r.Items) != 1 || r.Items[0].Title != "Scans" || r.Items[0].Time.UTC().Hour() != 17 ||
		r.Items[0].Text != "Sign these.\n\nAttached: a.pdf, b.pdf, ü.pdf" {
		t.Errorf("%.200v", r)
	}
}

func TestAMailboxTakesATokenWhichIsReplacedWhenItIsRefused(t *testing.T) {
	issuer := logintest.Start(t)
	server := dovecottest.Start(t, logintest.Access(1))
	server.Put("Subject: Hello\n\nHi.\n")
	logins := login.Open(home.Home(t.TempDir()))
	env := withPassword()
	env.Token = logins.Token
	pull := func() sources.Result {
		stale := issuer.Expired()
		stale.Expiry = time.Now().Add(time.Hour)
		if err := logins.Save(t.Context(), login.OfMail("work"), stale); err != nil {
			t.Fatal(err)
		}
		table := config.Source{Name: "work", Mail: "imap://" + server.Plain, User: "sam", OAuth: true}
		return New(table, env).Pull(t.Context(), sources.Request{})
	}
	if r := pull(); r.State != sources.Complete || len(r.Items) != 1 {
		t.Errorf("%+v", r)
	}
	issuer.Revoke()
	if r := pull(); r.State != sources.Unauthorized || !strings.Contains(r.Problem, "mull connect login mail-work") {
		t.Errorf("once revoked: %+v", r)
	}
}
