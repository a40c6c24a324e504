package web

import (
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"
)

// CodeLife is how long a pairing code works.
const CodeLife = 10 * time.Minute

const (
	maxOffers       = 20
	failuresAMinute = 10
)

// The reasons why pairing is refused.
var (
	ErrWrongCode = errors.New("that code is wrong, was already used or has expired")
	ErrTooOften  = errors.New("there have been too many wrong codes; wait a minute")
)

type offer struct {
	hash, account string
	expires       time.Time
}

// normalize returns a code in one form, however it was typed. Codes have no 0, 1 or 8,
// so those stand for the letters that they look like.
func normalize(code string) string {
	replacer := strings.NewReplacer("-", "", " ", "", "0", "O", "1", "I", "8", "B")
	return replacer.Replace(strings.ToUpper(strings.TrimSpace(code)))
}

// Offer returns a code with which one browser can pair as a person, until CodeLife has passed or mull stops.
func (d *Devices) Offer(handle string) (code string, err error) {
	account, err := d.accountFor(handle)
	if err != nil {
		return "", err
	}
	letters := rand.Text()
	code = letters[:4] + "-" + letters[4:8] + "-" + letters[8:12]
	d.mu.Lock()
	defer d.mu.Unlock()
	d.offers = append(d.offers, offer{hash(normalize(code)), account, d.k.Clock.Now().Add(CodeLife)})
	d.offers = d.offers[max(len(d.offers)-maxOffers, 0):]
	return code, nil
}

// Pair uses up a code, and returns the secret of the browser that has this name.
// One that already holds a secret of the same person's keeps it.
func (d *Devices) Pair(code, name, held string) (secret string, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	now := d.k.Clock.Now()
	d.failures = slices.DeleteFunc(d.failures, func(t time.Time) bool { return now.Sub(t).Abs() >= time.Minute })
	if len(d.failures) >= failuresAMinute {
		return "", ErrTooOften
	}
	want := hash(normalize(code))
	i := slices.IndexFunc(d.offers, func(o offer) bool { return o.hash == want && now.Before(o.expires) })
	if i < 0 {
		d.failures = append(d.failures, now)
		return "", ErrWrongCode
	}
	account := d.offers[i].account
	secret = held
	if known, ok := d.Identify(Browser, held); !ok || known.Account != account {
		_, secret, err = d.add(Browser, account, name)
		if err != nil {
			return "", err
		}
	}
	d.offers = slices.Delete(d.offers, i, i+1)
	return secret, nil
}
