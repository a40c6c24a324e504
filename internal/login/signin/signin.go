// Package signin walks the owner through an OAuth login: in a browser on this machine,
// in a browser on another, or with a code that is typed on any device.
package signin

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/oauth2"

	"github.com/mull-agent/mull/internal/cli/wizard"
	"github.com/mull-agent/mull/internal/login"
)

const (
	// usualRedirect has a fixed port, since many servers compare it with the one that was registered.
	usualRedirect = "http://127.0.0.1:7079/callback"
	longestWait   = 15 * time.Minute
)

// Options say how to log in. What they leave out is asked of the servers.
type Options struct {
	login.Client
	// Wanted is set if the owner has asked for OAuth in so many words.
	Wanted            bool
	Issuer, SecretEnv string
	NoBrowser         bool
}

// AddFlags gives cmd the flags that fill o.
func (o *Options) AddFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&o.ID, "client-id", "", "log in with OAuth, as this client")
	flags.StringVar(&o.SecretEnv, "client-secret-env", "", "the variable that holds the client's secret, if it has one")
	flags.StringVar(&o.Issuer, "issuer", "", "the authorisation server, which is asked for its addresses")
	flags.StringVar(&o.AuthURL, "auth-url", "", "the page at which to log in")
	flags.StringVar(&o.DeviceURL, "device-url", "", "log in with a code from this address, on any device")
	flags.StringVar(&o.TokenURL, "token-url", "", "the address that gives out tokens")
	flags.StringArrayVar(&o.Scopes, "scope", nil, "a scope to ask for; may be repeated")
	flags.StringVar(&o.Redirect, "redirect-url", "", "the client's address on loopback (default "+usualRedirect+")")
	flags.BoolVar(&o.Wanted, "oauth", false, "log in with OAuth")
	flags.BoolVar(&o.NoBrowser, "no-browser", false, "log in on another machine, and paste the address that it ends at")
}

// Given reports whether the flags ask for OAuth.
func (o Options) Given() bool { return o.Wanted || o.ID != "" || o.Issuer != "" || o.TokenURL != "" }

// Run logs in. It saves nothing.
func Run(ctx context.Context, w wizard.Wizard, o Options) (l login.Login, err error) {
	ctx, stop := context.WithTimeoutCause(ctx, longestWait, errors.New("nobody logged in within 15 minutes"))
	defer stop()
	ctx = context.WithValue(ctx, oauth2.HTTPClient, login.HTTP())
	o.Redirect = cmp.Or(o.Redirect, usualRedirect)
	if o.SecretEnv != "" {
		if o.Secret, err = w.Saved(o.SecretEnv); err != nil || o.Secret == "" {
			return l, cmp.Or(err, fmt.Errorf("%s is not set; export it, or add it to secrets.env", o.SecretEnv))
		}
	}
	if err := o.complete(ctx); err != nil {
		return l, err
	}
	flow := o.byBrowser
	if o.DeviceURL != "" {
		flow = o.byDeviceCode
	}
	token, err := flow(ctx, w)
	if err != nil {
		return l, fmt.Errorf("the login failed, and nothing was saved: %w", cmp.Or(context.Cause(ctx), login.Explain(err)))
	}
	if token.RefreshToken == "" && !token.Expiry.IsZero() {
		w.Say("The server gave no refresh token, so this login ends at %s. The scope offline_access may get one.",
			token.Expiry.Format(time.DateTime))
	}
	return login.Login{
		Client: o.Client, Access: token.AccessToken, Refresh: token.RefreshToken, Expiry: token.Expiry, Made: time.Now(),
	}, nil
}

// with adds the resource, if there is one, to the parameters of a request.
func (o Options) with(params ...oauth2.AuthCodeOption) []oauth2.AuthCodeOption {
	if o.Resource == "" {
		return params
	}
	return append(params, oauth2.SetAuthURLParam("resource", o.Resource))
}

func (o Options) byDeviceCode(ctx context.Context, w wizard.Wizard) (*oauth2.Token, error) {
	code, err := o.Config().DeviceAuth(ctx, o.with()...)
	if err != nil {
		return nil, err
	}
	w.Say("On any device, open %s and enter the code %s", code.VerificationURI, code.UserCode)
	return o.Config().DeviceAccessToken(ctx, code, o.with()...)
}

func (o Options) byBrowser(ctx context.Context, w wizard.Wizard) (*oauth2.Token, error) {
	state, verifier := rand.Text(), oauth2.GenerateVerifier()
	params := o.with(oauth2.AccessTypeOffline, oauth2.S256ChallengeOption(verifier))
	if o.AuthURL == googleAuthURL { // it gives a refresh token only with its page of consent
		params = append(params, oauth2.ApprovalForce)
	}
	page := o.Config().AuthCodeURL(state, params...)
	await := o.listen
	if o.NoBrowser || w.Getenv("SSH_CONNECTION") != "" {
		await = askForAddress
	}
	answer, err := await(ctx, w, page, state)
	if err != nil {
		return nil, err
	}
	if answer.Get("code") == "" {
		return nil, fmt.Errorf("the server answered %.60q %.200q", answer.Get("error"), answer.Get("error_description"))
	}
	return o.Config().Exchange(ctx, answer.Get("code"), o.with(oauth2.VerifierOption(verifier))...)
}

// askForAddress returns the query that a browser on another machine was sent to.
func askForAddress(ctx context.Context, w wizard.Wizard, page, state string) (answer url.Values, err error) {
	w.Say("Open this address in a browser on any machine, and log in:\n\n%s\n\n"+
		"The browser then ends at a page that does not load.", page)
	_, err = w.Ask(ctx, "That page's whole address", "", func(pasted string) error {
		u, err := url.Parse(pasted)
		if err != nil || u.Query().Get("state") != state {
			return errors.New("that is not where this login ended; copy all of the browser's address bar")
		}
		answer = u.Query()
		return nil
	})
	return answer, err
}

// listen returns the query that this machine's browser is sent to.
func (o Options) listen(ctx context.Context, w wizard.Wizard, page, state string) (url.Values, error) {
	redirect, err := url.Parse(o.Redirect)
	if err != nil || !isLoopback(redirect) {
		return nil, errors.New("--redirect-url is not on this machine; add --no-browser to paste the address instead")
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", redirect.Host)
	if err != nil {
		return nil, fmt.Errorf("%w; give another --redirect-url, or use --no-browser", err)
	}
	answers := make(chan url.Values, 1)
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: catch(state, answers)}
	go func() { _ = server.Serve(listener) }() // it ends with the Shutdown below
	w.Say("Open this address in this machine's browser, and log in. If it has none, use --no-browser.\n\n%s\n", page)
	var answer url.Values
	select {
	case answer = <-answers:
	case <-ctx.Done():
	}
	grace, stop := context.WithTimeout(ctx, time.Second)
	defer stop()
	_ = server.Shutdown(grace) // a browser's spare connection may outlast it, and ends with the command
	return answer, ctx.Err()
}

// catch passes on the first request that belongs to this login.
func catch(state string, answers chan<- url.Values) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("state") != state {
			http.Error(w, "This is not the login that mull is waiting for.", http.StatusBadRequest)
			return
		}
		_, _ = fmt.Fprintln(w, "You can close this page, and go back to the terminal.")
		select {
		case answers <- r.URL.Query():
		default:
		}
	}
}

func isLoopback(u *url.URL) bool {
	return u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()
}
