package remote

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"net"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

func TestParseTarget(t *testing.T) {
	for text, want := range map[string]Target{
		"192.0.2.4":              {Host: "192.0.2.4"},
		"ops@node.example:2222":  {User: "ops", Host: "node.example", Port: 2222},
		"me@corp@2001:db8::4":    {User: "me@corp", Host: "2001:db8::4"},
		"[2001:db8::4]:22":       {Host: "2001:db8::4", Port: 22},
		"-oProxyCommand=x":       {},
		"192.0.2":                {},
		"192.0.2.010":            {},
		"node:0":                 {},
		"@node":                  {},
		"192.0.2.4,192.0.2.5":    {},
		"ssh://node.example:222": {},
	} {
		if got, err := ParseTarget(text); got != want || (err != nil) != (want == Target{}) {
			t.Errorf("%s: got %+v, %v", text, got, err)
		}
	}
}

func FuzzParseTarget(f *testing.F) {
	f.Add("ops@[2001:db8::4]:22")
	f.Fuzz(func(t *testing.T, text string) {
		if target, err := ParseTarget(text); err == nil {
			if again, err := ParseTarget(target.String()); err != nil || again.Host != target.Host || again.Port != target.Port {
				t.Errorf("%q became %+v, and then %+v, %v", text, target, again, err)
			}
		}
	})
}

func TestArgumentsStayText(t *testing.T) {
	args := []string{"", "a b", "it's", `"$(echo x)"`, "`echo x`", "line\nbreak", `back\slash`, "*"}
	out, err := exec.Command("sh", "-c", (&Conn{}).command(`printf '<%s>' "$@"`, args)).Output()
	if want := "<" + strings.Join(args, "><") + ">"; err != nil || string(out) != want {
		t.Errorf("got %q, %v, want %q", out, err, want)
	}
}

func signer(t *testing.T, useRSA bool) ssh.Signer {
	var key any
	var err error
	if useRSA {
		key, err = rsa.GenerateKey(rand.Reader, 2048)
	} else {
		key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	}
	if err != nil {
		t.Fatal(err)
	}
	s, err := ssh.NewSignerFromKey(key)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// serve lets anyone log in, and do nothing. Real sshd is in the real-host suite.
func serve(t *testing.T, hostKeys ...ssh.Signer) string {
	config := &ssh.ServerConfig{NoClientAuth: true}
	for _, key := range hostKeys {
		config.AddHostKey(key)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _, _, _ = ssh.NewServerConn(conn, config) // The client's side is what is tested.
		}
	}()
	return listener.Addr().String()
}

func TestHostKeysAreVerified(t *testing.T) {
	first, second, authority := signer(t, false), signer(t, true), signer(t, false)
	certificate := &ssh.Certificate{Key: first.PublicKey(), CertType: ssh.HostCert, ValidPrincipals: []string{"127.0.0.1"}, ValidBefore: ssh.CertTimeInfinity}
	if err := certificate.SignCert(rand.Reader, authority); err != nil {
		t.Fatal(err)
	}
	certified, err := ssh.NewCertSigner(certificate, first)
	if err != nil {
		t.Fatal(err)
	}
	address := serve(t, first, second, certified)
	line := func(key ssh.Signer) string { return knownhosts.Line([]string{address}, key.PublicKey()) }
	for known, want := range map[string]string{
		line(first): "", line(second): "", "@cert-authority " + line(authority): "",
		line(authority):           "differs from line 1 of the test's list",
		"":                        "is not in the test's list",
		"@revoked " + line(first): "revoked",
	} {
		hostKeys, err := ParseHostKeys([]byte(known), "the test's list")
		if err != nil {
			t.Fatal(err)
		}
		target, _ := ParseTarget(address)
		conn, err := (&Dialer{Keys: []ssh.Signer{first}, HostKeys: hostKeys}).Dial(t.Context(), target)
		if err == nil {
			conn.Close()
		}
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("with %.50q: got %v, want %q", known, err, want)
		}
	}
}
