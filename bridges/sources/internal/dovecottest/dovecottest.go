// Package dovecottest starts a real IMAP server on loopback, for tests.
package dovecottest

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/emersion/go-imap/v2/imapclient"

	"github.com/mull-agent/mull/internal/need"
)

const settings = `
base_dir = DIR/run
state_dir = DIR/run
log_path = DIR/log
protocols = imap
listen = 127.0.0.1
ssl_cert = <DIR/key.pem
ssl_key = <DIR/key.pem
auth_failure_delay = 0
auth_mechanisms = plain xoauth2
default_login_user = USER
default_internal_user = USER
default_internal_group = GROUP
first_valid_uid = 1
mail_location = maildir:DIR/mail
passdb {
  driver = static
  args = password=%s
}
userdb {
  driver = static
  args = uid=USER gid=GROUP home=DIR/mail
}
service anvil {
  chroot =
  unix_listener anvil-auth-penalty {
    mode = 0
  }
}
service imap-login {
  chroot =
  inet_listener imap {
    port = %d
  }
  inet_listener imaps {
    port = %d
  }
}
`

// Server takes any user with its password, which is also its OAuth token, and has one mailbox.
type Server struct {
	// Plain and Secure are its addresses without TLS and with it, and Roots trusts the latter.
	Plain, Secure string
	Roots         *x509.CertPool

	t        testing.TB
	password string
}

func (s *Server) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// Start starts a server that ends with the test.
func Start(t testing.TB, password string) *Server {
	program, s := need.Program(t, "dovecot"), &Server{t: t, password: password}
	// Not t.TempDir: the path of a socket must be short, and under root another user must reach it.
	dir, err := os.MkdirTemp("/tmp", "imap")
	s.must(err)
	t.Cleanup(func() { s.must(os.RemoveAll(dir)) })
	name, group := s.account()
	plain, secure := s.freePorts()
	s.Plain, s.Secure = plain.String(), secure.String()
	placeholders := strings.NewReplacer("DIR", dir, "USER", name, "GROUP", group)
	config := placeholders.Replace(fmt.Sprintf(settings, password, plain.Port, secure.Port))
	s.must(os.Chmod(dir, 0o777))
	s.must(os.WriteFile(filepath.Join(dir, "config"), []byte(config), 0o644))
	s.must(os.WriteFile(filepath.Join(dir, "key.pem"), s.certificate(), 0o644))

	var output strings.Builder
	cmd := exec.Command(program, "-F", "-c", filepath.Join(dir, "config"))
	cmd.Stderr, cmd.SysProcAttr, cmd.WaitDelay = &output, &syscall.SysProcAttr{Setpgid: true}, time.Second
	s.must(cmd.Start())
	t.Cleanup(func() {
		s.must(syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL))
		if err := cmd.Wait(); t.Failed() {
			log, _ := os.ReadFile(filepath.Join(dir, "log"))
			t.Logf("dovecot: %v\n%s%s", err, &output, log)
		}
	})
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		if conn, err := net.Dial("tcp", s.Plain); err == nil {
			s.must(conn.Close())
			return s
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

// account is whom the server runs as. It refuses to be root.
func (s *Server) account() (name, group string) {
	u, err := user.Current()
	if os.Getuid() == 0 {
		u, err = user.Lookup("nobody")
	}
	s.must(err)
	g, err := user.LookupGroupId(u.Gid)
	s.must(err)
	return u.Username, g.Name
}

func (s *Server) freePorts() (a, b *net.TCPAddr) {
	var found []*net.TCPAddr
	for range 2 {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		s.must(err)
		defer func() { s.must(l.Close()) }()
		found = append(found, l.Addr().(*net.TCPAddr))
	}
	return found[0], found[1]
}

// certificate borrows the one that httptest has for loopback.
func (s *Server) certificate() []byte {
	web := httptest.NewTLSServer(nil)
	defer web.Close()
	key, err := x509.MarshalPKCS8PrivateKey(web.TLS.Certificates[0].PrivateKey)
	s.must(err)
	s.Roots = x509.NewCertPool()
	s.Roots.AddCert(web.Certificate())
	return append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
}

// Do calls use with a mail program's connection to the mailbox.
func (s *Server) Do(use func(*imapclient.Client) error) {
	s.t.Helper()
	client, err := imapclient.DialInsecure(s.Plain, nil)
	s.must(err)
	s.must(client.Login("sam", s.password).Wait())
	_, err = client.Select("INBOX", nil).Wait()
	s.must(err)
	s.must(use(client))
	s.must(client.Close())
}

// Put adds messages to the mailbox.
func (s *Server) Put(messages ...string) {
	s.t.Helper()
	s.Do(func(client *imapclient.Client) (err error) {
		for i := 0; i < len(messages) && err == nil; i++ {
			cmd := client.Append("INBOX", int64(len(messages[i])), nil)
			_, err = cmd.Write([]byte(messages[i]))
			s.must(err)
			s.must(cmd.Close())
			_, err = cmd.Wait()
		}
		return err
	})
}
