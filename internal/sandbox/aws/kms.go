package aws

import (
	"cmp"
	"slices"

	"joiner.dev/joiner/internal/sandbox/aws/iampolicy"
)

// Key is a KMS key.
type Key struct {
	ID string
	// State defaults to "Enabled".
	State string
	// Policy is the key policy. The default leaves the decision to IAM.
	Policy string
}

func (k *Key) state() string { return cmp.Or(k.State, "Enabled") }

func (a *Account) key(idOrARN string) *Key {
	return first(a.Keys, func(k *Key) bool { return k.ID == lastSegment(idOrARN) })
}

func volumeKeyActions() []action {
	return []action{
		{name: "ec2:GetEbsEncryptionByDefault", handle: func(c *Cloud, _ *request) (doc, error) {
			return doc{"ebsEncryptionByDefault": c.account.DefaultVolumeKey != ""}, nil
		}},
		{name: "ec2:GetEbsDefaultKmsKeyId", handle: func(c *Cloud, _ *request) (doc, error) {
			if c.account.DefaultVolumeKey == "" {
				return doc{"kmsKeyId": "alias/aws/ebs"}, nil
			}
			return doc{"kmsKeyId": c.arn("kms", "key/"+c.account.DefaultVolumeKey)}, nil
		}},
		onKey("kms:DescribeKey", func(c *Cloud, k *Key) doc {
			return doc{"KeyMetadata": doc{
				"KeyId": k.ID, "Arn": c.arn("kms", "key/"+k.ID), "AWSAccountId": AccountID, "KeyState": k.state(), "Enabled": k.state() == "Enabled", "KeyManager": "CUSTOMER",
			}}
		}),
		onKey("kms:GetKeyPolicy", func(c *Cloud, k *Key) doc { return doc{"PolicyName": "default", "Policy": c.keyPolicy(k)} }),
	}
}

func onKey(name string, render func(*Cloud, *Key) doc) action {
	return action{name: name, handle: func(c *Cloud, r *request) (doc, error) {
		key := c.account.key(r.Text("KeyId"))
		if key == nil {
			return nil, fail("NotFoundException", "Key '%s' does not exist", r.Text("KeyId"))
		}
		return render(c, key), nil
	}}
}

func (c *Cloud) keyPolicy(k *Key) string {
	return cmp.Or(k.Policy, `{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Principal":{"AWS":"`+c.arn("iam", "root")+`"},"Action":"kms:*","Resource":"*"}]}`)
}

// volumeKeysUsable reports whether EBS can encrypt an instance's volumes. A key's policy must let
// someone create grants; who is not considered.
func (c *Cloud) volumeKeysUsable(i *instance) bool {
	var ids []string
	for _, mapping := range i.launch.data.List("BlockDeviceMapping") {
		ids = append(ids, cmp.Or(mapping.Text("Ebs.KmsKeyId"), c.account.DefaultVolumeKey))
	}
	if len(ids) == 0 {
		ids = append(ids, c.account.DefaultVolumeKey)
	}
	return !slices.ContainsFunc(ids, func(id string) bool {
		if id == "" || id == "alias/aws/ebs" {
			return false
		}
		key := c.account.key(id)
		return key == nil || key.state() != "Enabled" || !c.keyAllowsGrants(key)
	})
}

func (c *Cloud) keyAllowsGrants(k *Key) bool {
	policy, err := iampolicy.Parse(c.keyPolicy(k))
	return err == nil && policy.Decide(c.policyRequest(permission{action: "kms:CreateGrant", resource: "*", keys: map[string]string{
		"kms:ViaService": "ec2." + c.options.Region + ".amazonaws.com", "kms:CallerAccount": AccountID, "kms:GrantIsForAWSResource": "true",
	}})) == iampolicy.Allowed
}
