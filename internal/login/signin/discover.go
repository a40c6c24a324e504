package signin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/mull-agent/mull/internal/login"
)

const googleAuthURL = "https://accounts.google.com/o/oauth2/v2/auth"

// ForMailbox fills in the addresses and scopes of the two providers that have most mailboxes.
func (o *Options) ForMailbox(host string) {
	const microsoft = "https://login.microsoftonline.com/common/oauth2/v2.0"
	known := map[string]login.Client{
		"imap.gmail.com": {
			AuthURL: googleAuthURL, TokenURL: "https://oauth2.googleapis.com/token",
			Scopes: []string{"https://mail.google.com/"},
		},
		"outlook.office365.com": {
			AuthURL: microsoft + "/authorize", TokenURL: microsoft + "/token",
			Scopes: []string{"https://outlook.office.com/IMAP.AccessAsUser.All", "offline_access"},
		},
	}[strings.ToLower(host)]
	if o.Issuer == "" {
		o.AuthURL, o.TokenURL = cmp.Or(o.AuthURL, known.AuthURL), cmp.Or(o.TokenURL, known.TokenURL)
	}
	if len(o.Scopes) == 0 {
		o.Scopes = known.Scopes
	}
}

// complete asks the servers for what the options lack, and checks the whole.
func (o *Options) complete(ctx context.Context) error {
	if o.TokenURL == "" && o.Issuer == "" && o.Resource != "" {
		if err := o.askResource(ctx); err != nil {
			return err
		}
	}
	if o.Issuer != "" {
		if err := o.askIssuer(ctx); err != nil {
			return err
		}
	}
	if o.TokenURL == "" || o.AuthURL+o.DeviceURL == "" {
		return errors.New("say where to log in: give --issuer, or --token-url with --auth-url or --device-url")
	}
	if o.ID == "" {
		return fmt.Errorf("register an app with the provider, whose redirect address is %s, and give --client-id", o.Redirect)
	}
	for _, address := range []string{o.TokenURL, o.AuthURL, o.DeviceURL} {
		u, err := url.Parse(address)
		if address != "" && (err != nil || u.Scheme != "https" && !isLoopback(u)) {
			return fmt.Errorf("%q would carry a secret unencrypted; give an address that starts with https://", address)
		}
	}
	return nil
}

// askResource finds an MCP server's authorisation server. One that names none is its own.
func (o *Options) askResource(ctx context.Context) error {
	u, err := url.Parse(o.Resource)
	if err != nil {
		return err
	}
	origin := u.Scheme + "://" + u.Host
	wellKnown := origin + "/.well-known/oauth-protected-resource"
	named, err := o.challenge(ctx)
	if err != nil {
		return err
	}
	o.Issuer = origin
	for _, address := range []string{named["resource_metadata"], wellKnown + u.Path, wellKnown} {
		for _, resource := range []string{o.Resource, origin, origin + "/"} {
			found, err := oauthex.GetProtectedResourceMetadata(ctx, address, resource, login.HTTP())
			if err != nil || found == nil || len(found.AuthorizationServers) == 0 {
				continue // a server has it at one of these at most
			}
			o.Issuer, o.Resource = found.AuthorizationServers[0], resource
			if len(o.Scopes) == 0 {
				o.Scopes = strings.Fields(cmp.Or(named["scope"], strings.Join(found.ScopesSupported, " ")))
			}
			return nil
		}
	}
	return nil
}

// challenge returns what the resource tells a client that has no token.
func (o *Options) challenge(ctx context.Context) (map[string]string, error) {
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, o.Resource, nil)
	if err != nil {
		return nil, err
	}
	reply, err := login.HTTP().Do(r)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	challenges, err := oauthex.ParseWWWAuthenticate(reply.Header.Values("WWW-Authenticate"))
	params := map[string]string{}
	for _, c := range challenges {
		maps.Copy(params, c.Params)
	}
	return params, err
}

// askIssuer reads an authorisation server's addresses, and registers mull there if it has no client id.
func (o *Options) askIssuer(ctx context.Context) error {
	server, err := auth.GetAuthServerMetadata(ctx, o.Issuer, login.HTTP())
	if err != nil || server == nil {
		return fmt.Errorf("%s does not say where to log in (%w); give --auth-url and --token-url",
			o.Issuer, cmp.Or(err, errors.New("it has no metadata")))
	}
	o.AuthURL, o.TokenURL = cmp.Or(o.AuthURL, server.AuthorizationEndpoint), cmp.Or(o.TokenURL, server.TokenEndpoint)
	if o.ID != "" || server.RegistrationEndpoint == "" {
		return nil
	}
	registered, err := oauthex.RegisterClient(ctx, server.RegistrationEndpoint, &oauthex.ClientRegistrationMetadata{
		ClientName: "mull", RedirectURIs: []string{o.Redirect}, TokenEndpointAuthMethod: "none",
		GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
	}, login.HTTP())
	if err != nil {
		return fmt.Errorf("registering with %s: %w; register an app there yourself, and give --client-id", o.Issuer, err)
	}
	o.ID, o.Secret = registered.ClientID, registered.ClientSecret
	return nil
}
