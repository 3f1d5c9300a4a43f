package nodegroup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"golang.org/x/crypto/ssh"

	"joiner.dev/joiner/internal/setup/cloud"
	"joiner.dev/joiner/internal/setup/engine"
)

// lookKey settles which key pair the group's nodes get, and imports it if the file gives the key itself.
func (g *group) lookKey(ctx context.Context) ([]engine.Change, error) {
	if g.keyName = g.SSH.KeyName; g.SSH.Key == "" && g.SSH.KeyPath == "" {
		return nil, g.checkNamedKey(ctx)
	}
	key, err := publicKey(g.SSH.Key, g.SSH.KeyPath)
	if err != nil {
		return nil, g.errorf("ssh", "%w", err)
	}
	g.keyName = g.account.Name("nodes", g.Name, cloud.Digest(string(key)))
	owned, err := ownedKeys(ctx, g.account)
	if err != nil {
		return nil, err
	}
	for _, pair := range owned {
		if *pair.KeyName == g.keyName {
			return nil, nil
		}
	}
	var edits engine.Edits
	edits.Create(g.SSH.KeyPath, cloud.Edit(g.account.EC2.ImportKeyPair, &ec2.ImportKeyPairInput{
		KeyName: &g.keyName, PublicKeyMaterial: key, TagSpecifications: g.account.Tags(g.Tags).On(ec2types.ResourceTypeKeyPair),
	}))
	return edits.Changes("KeyPair", g.keyName), nil
}

// checkNamedKey keeps a missing key pair from being found out only after the cluster is built.
func (g *group) checkNamedKey(ctx context.Context) error {
	if g.keyName == "" {
		return nil
	}
	out, err := g.account.EC2.DescribeKeyPairs(ctx, &ec2.DescribeKeyPairsInput{Filters: []ec2types.Filter{cloud.Filter("key-name", g.keyName)}})
	if err == nil && len(out.KeyPairs) == 0 {
		return g.errorf("ssh.publicKeyName", "account %s has no key pair %s in %s", g.account.ID, g.keyName, g.account.Region)
	}
	return err
}

// publicKey returns only what parses as a public key, so that a private one named by mistake goes nowhere.
func publicKey(text, path string) ([]byte, error) {
	content := []byte(text)
	if path != "" {
		var err error
		if content, err = readFromHome(path); err != nil {
			return nil, fmt.Errorf("reading the public key: %w; name one in publicKeyPath, or an EC2 key pair in publicKeyName", err)
		}
	}
	key, _, _, _, err := ssh.ParseAuthorizedKey(content)
	if err != nil {
		return nil, errors.New(cmp.Or(path, "publicKey") + " is not an OpenSSH public key")
	}
	return ssh.MarshalAuthorizedKey(key), nil
}

func readFromHome(path string) ([]byte, error) {
	if rest, found := strings.CutPrefix(path, "~/"); found {
		home, err := os.UserHomeDir()
		if err != nil {
			return nil, err
		}
		path = filepath.Join(home, rest)
	}
	return os.ReadFile(path)
}

func ownedKeys(ctx context.Context, a *cloud.Account) ([]ec2types.KeyPairInfo, error) {
	out, err := a.EC2.DescribeKeyPairs(ctx, &ec2.DescribeKeyPairsInput{Filters: a.OwnerFilter()})
	if err != nil {
		return nil, err
	}
	return cloud.Owned(a, out.KeyPairs, func(pair ec2types.KeyPairInfo) cloud.Tags { return cloud.EC2Tags(pair.Tags) })
}

// DeleteKeys deletes the key pairs that Joiner imported.
func DeleteKeys(a *cloud.Account, after ...*engine.Step) *engine.Step {
	return &engine.Step{Name: "key pairs", Needs: after, Look: func(ctx context.Context) ([]engine.Change, error) {
		owned, err := ownedKeys(ctx, a)
		var changes []engine.Change
		for _, pair := range owned {
			changes = append(changes, engine.Deletion("KeyPair", *pair.KeyName, cloud.Remove(a.EC2.DeleteKeyPair, &ec2.DeleteKeyPairInput{KeyName: pair.KeyName})))
		}
		return changes, err
	}}
}
