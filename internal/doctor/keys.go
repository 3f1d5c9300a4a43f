package doctor

import (
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	kmstypes "github.com/aws/aws-sdk-go-v2/service/kms/types"
)

const allowKey = "enable the key, and let whoever launches instances use it through EC2 (kms:CreateGrant, kms:GenerateDataKeyWithoutPlaintext, kms:Decrypt, kms:ReEncrypt*)"

func (e *exam) volumeKeys(ctx context.Context, m *machine) verdict {
	keys := m.volumeKeys
	if len(keys) == 0 {
		key, err := e.aws.defaultVolumeKey(ctx)
		if err != nil {
			return unchecked(err)
		}
		keys = []string{key}
	}
	result := fine("its volumes need no key of yours")
	for _, key := range keys {
		if key == "" || strings.HasSuffix(key, "alias/aws/ebs") {
			continue
		}
		out, err := remember(e.aws, "key "+key, func() (*kms.DescribeKeyOutput, error) {
			return e.aws.kms.DescribeKey(ctx, &kms.DescribeKeyInput{KeyId: &key})
		})
		switch {
		case hasCode(err, "NotFound"):
			return broken("its volumes are encrypted with KMS key %s, which does not exist", key).fixBy("name a key that exists")
		case err != nil:
			return unchecked(err)
		case out.KeyMetadata.KeyState != kmstypes.KeyStateEnabled:
			return broken("its volumes are encrypted with KMS key %s, which is %s", key, out.KeyMetadata.KeyState).fixBy(allowKey)
		}
		result = fine("its volumes' KMS keys are enabled")
	}
	return result
}

// diedOfItsKey recognises how EC2 ends an instance whose volume it could not encrypt.
func diedOfItsKey(instance ec2types.Instance) bool {
	if instance.StateReason == nil {
		return false
	}
	code := aws.ToString(instance.StateReason.Code)
	return code == "Client.InternalError" || strings.Contains(code, "KMS")
}
