package web

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/internal/text"
)

// The types of event in the fold of devices.
const (
	Paired  = "paired"
	Revoked = "revoked"
)

// The kinds of Device. A browser keeps its secret in a cookie, and a script sends its own as a bearer token.
const (
	Browser = "browser"
	Token   = "token"
)

const (
	maxDevices = 500
	// nameWidth bounds the name of a device, and the title of a notification.
	nameWidth = 60
)

// Device is a browser or a script that speaks as a person.
type Device struct {
	ID     int64     `json:"id"`
	Kind   string    `json:"kind"`
	Person string    `json:"person"`
	Name   string    `json:"name"`
	Paired time.Time `json:"paired"`
	// Account is its id on the bridge, which stays when the person's handle changes.
	Account string `json:"-"`
}

// credential is the Data of a Paired event, and what the fold keeps of it.
type credential struct {
	ID      int64  `json:"id,omitempty"`
	Kind    string `json:"kind"`
	Account string `json:"account"`
	Hash    string `json:"hash"`
}

// Devices knows who may use the web app.
type Devices struct {
	k      *kernel.Kernel
	people *bridges.People
	state  *stream.Fold[[]credential]

	mu       sync.Mutex
	offers   []offer
	failures []time.Time
}

func newDevices(k *kernel.Kernel, people *bridges.People) *Devices {
	return &Devices{k: k, people: people, state: stream.NewFold(k.Stream, "devices", apply)}
}

// Endings lists the types of event after which a device may no longer be what it was.
func Endings() []string { return []string{Revoked, inbox.Account, bridges.Settled} }

func apply(all *[]credential, e event.Event) {
	switch e.Type {
	case Paired:
		c := event.Unpack[credential](e.Data)
		c.ID = e.Seq
		*all = append(*all, c)
	case Revoked:
		*all = slices.DeleteFunc(*all, func(c credential) bool { return slices.Contains(e.Re, c.ID) })
	case inbox.Account:
		// Admitting someone again does not bring back the phone that they had.
		if a := event.Unpack[bridges.AccountData](e.Data); a.Role == bridges.Removed {
			*all = slices.DeleteFunc(*all, func(c credential) bool { return Conversation(c.Account) == a.ID })
		}
	case bridges.Settled:
		*all = nil // a backup may hold a device that was since revoked
	}
}

func hash(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

func (d *Devices) credentials() []credential {
	return stream.View(d.state, func(all *[]credential) []credential { return slices.Clone(*all) })
}

// personOf returns whose an account is, or "" if they are not heard.
func personOf(people []bridges.Person, account string) string {
	for _, p := range people {
		if (p.Role == event.Owner || p.Role == bridges.Member) && slices.Contains(p.Accounts, Conversation(account)) {
			return p.Handle
		}
	}
	return ""
}

// accountFor returns a person's account on this bridge. It makes one if need be, and a member of a new handle.
func (d *Devices) accountFor(handle string) (string, error) {
	var role string
	var taken []string
	for _, p := range d.people.List() {
		taken = append(taken, p.Accounts...)
		if p.Handle != handle || p.Role == bridges.Stranger || (role != "" && p.Role == bridges.Removed) {
			continue
		}
		role = p.Role
		for _, id := range p.Accounts {
			if account, ok := strings.CutPrefix(id, Name+":"); ok && role != bridges.Removed {
				return account, nil
			}
		}
	}
	account := handle
	for n := 2; slices.Contains(taken, Conversation(account)); n++ {
		account = fmt.Sprint(handle, n)
	}
	switch role {
	case bridges.Removed:
		return "", fmt.Errorf("%s was removed; `mull people admit %[1]s` lets them back in", handle)
	case "":
		_, err := d.people.Admit(Conversation(account), handle)
		return account, err
	}
	return account, d.people.Link(handle, Conversation(account))
}

// NewToken makes a bearer token that speaks as a person. The secret cannot be had again.
func (d *Devices) NewToken(handle, name string) (_ Device, secret string, err error) {
	account, err := d.accountFor(handle)
	if err != nil {
		return Device{}, "", err
	}
	return d.add(Token, account, name)
}

func (d *Devices) add(kind, account, name string) (_ Device, secret string, err error) {
	secret = "mull_" + rand.Text()
	var person string
	stored, err := d.k.Stream.Update(func(int64) ([]event.Event, error) {
		person = personOf(d.people.List(), account)
		if person == "" {
			return nil, ErrWrongCode
		}
		if len(d.credentials()) >= maxDevices {
			return nil, fmt.Errorf("there are %d devices and tokens, which is the most; "+
				"end some with `mull devices revoke`", maxDevices)
		}
		data := event.Pack(credential{Kind: kind, Account: account, Hash: hash(secret)})
		return []event.Event{{Type: Paired, Branch: inbox.Branch, Text: text.Line(name, nameWidth), Data: data}}, nil
	})
	if err != nil {
		return Device{}, "", err
	}
	e := stored[0]
	return Device{ID: e.Seq, Kind: kind, Person: person, Name: e.Text, Paired: e.Time, Account: account}, secret, nil
}

// Identify returns the device of this kind that has the secret, without its Name and Paired.
func (d *Devices) Identify(kind, secret string) (_ Device, ok bool) {
	want := []byte(hash(secret))
	for _, c := range d.credentials() {
		if c.Kind == kind && subtle.ConstantTimeCompare(want, []byte(c.Hash)) == 1 {
			person := personOf(d.people.List(), c.Account)
			return Device{ID: c.ID, Kind: kind, Person: person, Account: c.Account}, person != ""
		}
	}
	return Device{}, false
}

// Of returns the ids of an account's devices.
func (d *Devices) Of(account string) (ids []int64) {
	for _, c := range d.credentials() {
		if c.Account == account {
			ids = append(ids, c.ID)
		}
	}
	return ids
}

// Has reports whether a device is still paired.
func (d *Devices) Has(id int64) bool {
	return slices.ContainsFunc(d.credentials(), func(c credential) bool { return c.ID == id })
}

// List returns the devices, oldest first.
func (d *Devices) List() (devices []Device, err error) {
	people := d.people.List()
	for _, c := range d.credentials() {
		e, err := d.k.Stream.Get(c.ID)
		if err != nil {
			return nil, err
		}
		devices = append(devices, Device{
			ID:      c.ID,
			Kind:    c.Kind,
			Person:  personOf(people, c.Account),
			Name:    e.Text,
			Paired:  e.Time,
			Account: c.Account,
		})
	}
	return devices, nil
}

// Revoke ends devices: all of these, or with an error none.
func (d *Devices) Revoke(ids ...int64) error {
	_, err := d.k.Stream.Update(func(int64) ([]event.Event, error) {
		if len(ids) == 0 {
			return nil, errors.New("there is no device to revoke")
		}
		for _, id := range ids {
			if !d.Has(id) {
				return nil, fmt.Errorf("no device has the id %d; `mull devices` lists them", id)
			}
		}
		return []event.Event{{Type: Revoked, Branch: inbox.Branch, Re: ids}}, nil
	})
	return err
}
