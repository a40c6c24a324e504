// Package mail is the source that reads one mailbox over IMAP.
//
// It opens the mailbox read-only and only peeks, so nothing is marked as read.
// A password or a token crosses no network without TLS.
package mail

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-imap/v2/imapclient"

	"github.com/mull-agent/mull/bridges/sources"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/text"
)

const (
	// perPull bounds the messages of one pull. The first pull takes the newest, and later ones carry on from there.
	perPull  = 200
	perFetch = 20
	// maxMessage is how much of a message is fetched at first, and how much of each text in a larger one.
	maxMessage = 256 << 10
	// maxFollowed bounds the addressed messages that are watched for an answer.
	maxFollowed = 500
)

// The marks: the mailbox's UIDVALIDITY, the last UID read, and under its UID the id and title of each followed message.
const (
	validityMark = "validity"
	lastMark     = "last"
)

type source struct {
	config.Source
	env sources.Env
	// trust is empty, for the system's roots, except in tests.
	trust *tls.Config
}

// New returns the source for a table with a mailbox.
func New(c config.Source, env sources.Env) sources.Source { return source{c, env, &tls.Config{}} }

func (s source) Pull(ctx context.Context, r sources.Request) sources.Result {
	if !s.OAuth && s.env.Secret(s.PasswordEnv) == "" {
		return sources.Unset(s.PasswordEnv)
	}
	u, err := url.Parse(s.Mail)
	if err != nil {
		return sources.Failed(sources.Unavailable, "%v", err)
	}
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	client, err := s.dial(ctx, u)
	if err != nil {
		return sources.Failed(sources.Unavailable, "the server could not be reached: %v", err)
	}
	defer client.Close()
	if err := s.logIn(ctx, client); err != nil {
		return s.notLoggedIn(err)
	}
	name := cmp.Or(strings.Trim(u.Path, "/"), "INBOX")
	box, err := client.Select(name, &imap.SelectOptions{ReadOnly: true}).Wait()
	if err != nil {
		return sources.Failed(sources.Unavailable, "the mailbox %s could not be opened: %v", name, err)
	}
	me := append([]string{s.User}, s.Me...)
	p := &pull{
		me: me, zone: s.env.Config().Location, client: client,
		result: sources.Result{State: sources.Complete, Marks: maps.Clone(r.Marks)},
	}
	if validity := fmt.Sprint(box.UIDValidity); r.Marks[validityMark] != validity {
		p.result.Marks = sources.Marks{validityMark: validity}
	}
	more := false
	if err = p.follow(); err == nil {
		more, err = p.readNew(box.NumMessages)
	}
	switch {
	case err != nil && len(p.result.Items) == 0:
		// With no marks in the result, a first pull will be made again.
		return sources.Failed(sources.Unavailable, "the messages could not be read: %v", err)
	case err != nil:
		p.result.State = sources.Partial
		p.result.Problem = fmt.Sprintf("reading broke off: %v", err)
	case more:
		p.result.Next = r.Now
	}
	return p.result
}

// dial connects until ctx ends.
func (s source) dial(ctx context.Context, u *url.URL) (*imapclient.Client, error) {
	port := "993"
	if u.Scheme == "imap" {
		port = "143"
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port)))
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() }) // it may be closed already
	return s.secure(ctx, conn, u)
}

// secure starts TLS. imap:// must offer STARTTLS, unless it is on this machine.
func (s source) secure(ctx context.Context, conn net.Conn, u *url.URL) (*imapclient.Client, error) {
	options := &imapclient.Options{TLSConfig: s.trust.Clone()}
	options.TLSConfig.ServerName = u.Hostname()
	if u.Scheme == "imaps" {
		encrypted := tls.Client(conn, options.TLSConfig)
		if err := encrypted.HandshakeContext(ctx); err != nil {
			return nil, err
		}
		return imapclient.New(encrypted, options), nil
	}
	if peer, ok := conn.RemoteAddr().(*net.TCPAddr); ok && peer.IP.IsLoopback() {
		return imapclient.New(conn, options), nil
	}
	return imapclient.NewStartTLS(conn, options)
}

// pull is one visit to the mailbox.
type pull struct {
	// me holds the person's addresses.
	me     []string
	zone   *time.Location
	result sources.Result
	client *imapclient.Client
}

func uidOf(s string) imap.UID {
	n, _ := strconv.ParseUint(s, 10, 32) // what is no number is 0, which is no UID
	return imap.UID(n)
}

func handled(flags []imap.Flag) bool {
	return slices.Contains(flags, imap.FlagAnswered) || slices.Contains(flags, imap.FlagDeleted)
}

// follow reports the addressed messages that have since been answered or filed.
func (p *pull) follow() error {
	var followed []imap.UID
	for key := range p.result.Marks {
		if uid := uidOf(key); uid > 0 {
			followed = append(followed, uid)
		}
	}
	slices.Sort(followed)
	for ; len(followed) > maxFollowed; followed = followed[1:] {
		delete(p.result.Marks, fmt.Sprint(followed[0]))
	}
	if len(followed) == 0 {
		return nil
	}
	messages, err := p.client.Fetch(imap.UIDSetNum(followed...), &imap.FetchOptions{UID: true, Flags: true}).Collect()
	if err != nil {
		return err
	}
	for _, uid := range followed {
		stillOpen := func(m *imapclient.FetchMessageBuffer) bool { return m.UID == uid && !handled(m.Flags) }
		if slices.ContainsFunc(messages, stillOpen) {
			continue
		}
		id, title, _ := strings.Cut(p.result.Marks[fmt.Sprint(uid)], "\n")
		p.result.Items = append(p.result.Items, sources.Item{
			ID:      id,
			Title:   title,
			Text:    "It was answered, or has left the mailbox.",
			ToMe:    true,
			Done:    true,
			Version: "true",
		})
		delete(p.result.Marks, fmt.Sprint(uid))
	}
	return nil
}

// readNew reads the messages after the last one read, and reports whether there are more.
func (p *pull) readNew(total uint32) (more bool, err error) {
	last, primed := p.result.Marks[lastMark]
	if total == 0 {
		p.result.Marks[lastMark] = cmp.Or(last, "0")
		return false, nil
	}
	criteria := imap.SearchCriteria{UID: []imap.UIDSet{{{Start: uidOf(last) + 1}}}}
	if !primed {
		first := total - min(total, perPull) + 1
		criteria = imap.SearchCriteria{SeqNum: []imap.SeqSet{{{Start: first, Stop: total}}}}
	}
	found, err := p.client.UIDSearch(&criteria, nil).Wait()
	if err != nil {
		return false, err
	}
	// A range that starts beyond the end still gives the newest message.
	uids := slices.DeleteFunc(found.AllUIDs(), func(uid imap.UID) bool { return uid <= uidOf(last) })
	slices.Sort(uids)
	// In small groups, so that a slow server still gets somewhere within the timeout.
	for group := range slices.Chunk(uids[:min(len(uids), perPull)], perFetch) {
		if err := p.read(group); err != nil {
			return false, err
		}
		p.result.Marks[lastMark] = fmt.Sprint(group[len(group)-1])
	}
	return len(uids) > perPull, nil
}

func (p *pull) read(uids []imap.UID) error {
	section := &imap.FetchItemBodySection{Peek: true, Partial: &imap.SectionPartial{Size: maxMessage}}
	fetch := p.client.Fetch(imap.UIDSetNum(uids...), &imap.FetchOptions{
		UID: true, Flags: true, InternalDate: true, BodySection: []*imap.FetchItemBodySection{section},
	})
	var messages []fetched
	for data := fetch.Next(); data != nil && len(messages) <= len(uids); data = fetch.Next() {
		m, raw, err := collect(data)
		if err != nil {
			return errors.Join(err, fetch.Close())
		}
		if raw != nil { // otherwise it is only news of its flags
			messages = append(messages, fetched{m, raw})
		}
	}
	if err := fetch.Close(); err != nil {
		return err
	}
	for _, m := range messages {
		if err := p.add(m); err != nil {
			return err
		}
	}
	return nil
}

// fetched is a message, of which raw is the start.
type fetched struct {
	imapclient.FetchMessageBuffer
	raw []byte
}

func (p *pull) add(m fetched) (err error) {
	if len(m.raw) == maxMessage {
		if m.raw, err = p.outline(m.UID, m.raw); err != nil {
			return err
		}
	}
	item := readMessage(m.raw, p.me, p.zone)
	item.Time = cmp.Or(item.Time, m.InternalDate)
	item.Done = handled(m.Flags)
	item.Version = fmt.Sprint(item.Done) // nothing else about a message changes
	if item.ToMe && !item.Done {
		p.result.Marks[fmt.Sprint(m.UID)] = item.ID + "\n" + text.Line(item.Title, 200)
	}
	p.result.Items = append(p.result.Items, item)
	return nil
}

// collect is the library's Collect, with a bound that holds even if the server ignores the one it was given.
func collect(data *imapclient.FetchMessageData) (m imapclient.FetchMessageBuffer, raw []byte, err error) {
	for part := data.Next(); part != nil && err == nil; part = data.Next() {
		switch part := part.(type) {
		case imapclient.FetchItemDataUID:
			m.UID = part.UID
		case imapclient.FetchItemDataFlags:
			m.Flags = part.Flags
		case imapclient.FetchItemDataInternalDate:
			m.InternalDate = part.Time
		case imapclient.FetchItemDataBodySection:
			if part.Literal != nil {
				raw, err = io.ReadAll(io.LimitReader(part.Literal, maxMessage))
			}
		}
	}
	return m, raw, err
}
