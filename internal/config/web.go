package config

import (
	"net"
	"net/url"
	"strconv"
	"strings"
)

// Web is [web].
type Web struct {
	Listen string `toml:"listen,omitempty"`
	// PublicURL is where other devices reach the app. It has no path.
	PublicURL string `toml:"public_url,omitempty"`
	// CertFile and KeyFile, if set, make the server speak HTTPS itself.
	CertFile string `toml:"cert_file,omitempty"`
	KeyFile  string `toml:"key_file,omitempty"`
}

func (w *Web) defaults() { w.Listen = "127.0.0.1:7070" }

func (w *Web) check(t table) error {
	_, port, err := net.SplitHostPort(w.Listen)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	plain := w.PublicURL == ""
	if u, err := url.Parse(w.PublicURL); err == nil && !plain {
		plain = strings.Trim(u.Path, "/") == "" && u.User == nil && u.RawQuery == "" && u.Fragment == ""
		// Write it as a browser writes an origin: in lower case, with no default port.
		usual := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
		w.PublicURL = u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), usual)
	}
	return firstError(
		t.require(err == nil, "listen", "not an address with a port", `write it as "127.0.0.1:7070"`),
		t.require(plain, "public_url", "the app needs a host of its own, with no path",
			`write it as "https://mull.example.com"`),
		t.require(w.CertFile == "" || w.KeyFile != "", "cert_file", "the certificate has no key", "add key_file"),
		t.require(w.KeyFile == "" || w.CertFile != "", "key_file", "the key has no certificate", "add cert_file"),
		t.require(w.CertFile == "" || strings.HasPrefix(w.PublicURL, "https:"), "cert_file",
			"the certificate's name is not known", `add it as public_url = "https://mull.example.com:7070"`),
	)
}
