package remote

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/crypto/ssh/knownhosts"
)

// ReadKey reads a private key that has no passphrase.
func ReadKey(file string) (ssh.Signer, error) {
	data, err := os.ReadFile(expandHome(file))
	if err != nil {
		return nil, fmt.Errorf("reading the SSH key: %w", err)
	}
	key, err := ssh.ParsePrivateKey(data)
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
		return nil, fmt.Errorf("%s has a passphrase: add it to ssh-agent with ssh-add, and do not name it here", file)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not an SSH private key: %w", file, err)
	}
	return key, nil
}

// UserKeys returns the keys in the named files. With none named, it returns the agent's and those in ~/.ssh.
func UserKeys(files []string) ([]ssh.Signer, error) {
	var keys []ssh.Signer
	for _, file := range files {
		key, err := ReadKey(file)
		if err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	if len(keys) > 0 {
		return keys, nil
	}
	// As with ssh, a stale agent or a locked key is passed over. The agent signs, so it stays connected.
	if socket, err := net.Dial("unix", os.Getenv("SSH_AUTH_SOCK")); err == nil {
		keys, _ = agent.NewClient(socket).Signers()
	}
	for _, name := range []string{"id_ed25519", "id_ecdsa", "id_rsa"} {
		if key, err := ReadKey("~/.ssh/" + name); err == nil {
			keys = append(keys, key)
		}
	}
	return keys, nil
}

func expandHome(file string) string {
	if rest, ok := strings.CutPrefix(file, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	return file
}

// HostKeys verifies hosts against known_hosts files. There is no way to accept an unknown key.
type HostKeys struct {
	source string
	check  ssh.HostKeyCallback
	// hasAuthority is set when some line is a @cert-authority.
	hasAuthority bool
}

// ReadHostKeys reads the named files or, with none named, the user's and the system's.
func ReadHostKeys(files []string) (*HostKeys, error) {
	source := strings.Join(files, ", ")
	if len(files) == 0 {
		source = "~/.ssh/known_hosts"
		for _, file := range []string{expandHome(source), "/etc/ssh/ssh_known_hosts"} {
			if _, err := os.Stat(file); err == nil {
				files = append(files, file)
			}
		}
	}
	return readHostKeys(files, source)
}

func readHostKeys(files []string, source string) (*HostKeys, error) {
	check, err := knownhosts.New(files...)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", source, err)
	}
	return &HostKeys{source: source, check: check, hasAuthority: slices.ContainsFunc(files, func(file string) bool {
		text, err := os.ReadFile(file)
		return err == nil && strings.Contains(string(text), "@cert-authority")
	})}, nil
}

// ParseHostKeys reads the text of a known_hosts file. Errors name it as source.
func ParseHostKeys(text []byte, source string) (*HostKeys, error) {
	// The knownhosts package reads only files.
	file, err := os.CreateTemp("", "known_hosts")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	_, err = file.Write(text)
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	return readHostKeys([]string{file.Name()}, source)
}

func (h *HostKeys) verify(address string, from net.Addr, key ssh.PublicKey) error {
	err := h.check(address, from, key)
	if certificate, ok := key.(*ssh.Certificate); ok && err != nil {
		// As with ssh, a key whose certificate is not trusted may still be on file itself.
		return h.verify(address, from, certificate.Key)
	}
	mismatch, ok := errors.AsType[*knownhosts.KeyError](err)
	switch {
	case !ok:
		return err
	case len(mismatch.Want) == 0:
		return fmt.Errorf("its host key (%s) is not in %s: confirm the key, and add it with ssh-keyscan", ssh.FingerprintSHA256(key), h.source)
	}
	return fmt.Errorf("its host key (%s) differs from line %d of %s: the host was reinstalled, or this is another machine",
		ssh.FingerprintSHA256(key), mismatch.Want[0].Line, h.source)
}

// algorithms puts first the kinds of key that are on file for the host. A host has several,
// and would otherwise show one that is not on file, which looks like a changed key.
func (h *HostKeys) algorithms(address string) []string {
	stranger, err := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	if err != nil {
		return nil
	}
	var known []string
	if onFile, ok := errors.AsType[*knownhosts.KeyError](h.check(address, &net.TCPAddr{}, stranger)); ok {
		for _, want := range onFile.Want {
			if kind := want.Key.Type(); kind == ssh.KeyAlgoRSA {
				known = append(known, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256)
			} else {
				known = append(known, kind)
			}
		}
	}
	all := ssh.SupportedAlgorithms().HostKeys
	if h.hasAuthority {
		plain := func(name string) bool { return !strings.Contains(name, "-cert-") }
		known = slices.Concat(slices.DeleteFunc(slices.Clone(all), plain), known)
	}
	return slices.Concat(known, all)
}
