// Package nodeclass holds what can be said of an EC2NodeClass without asking AWS.
package nodeclass

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strings"

	awsv1 "joiner.dev/joiner/api/aws/v1"
)

// HashVersion names the way in which Hash is computed. It can never equal one of Karpenter's,
// so each controller restamps the other's claims and does not compare them.
const HashVersion = "joiner-1"

// Hash changes when a class changes in a way that only new nodes can follow.
// Selectors are left out: what they resolve to is compared with each instance.
func Hash(class *awsv1.EC2NodeClass, caBundle string) string {
	class = class.DeepCopy()
	class.Default()
	spec := class.Spec
	spec.AMIFamily = class.Family()
	spec.AMISelectorTerms, spec.SubnetSelectorTerms, spec.SecurityGroupSelectorTerms = nil, nil, nil
	spec.CapacityReservationSelectorTerms, spec.PlacementGroupSelector, spec.IPPrefixCount = nil, nil, nil

	// A detour through plain values frees the hash from the Go type, which gains fields over time.
	var plain any
	if err := json.Unmarshal(mustJSON(spec), &plain); err != nil {
		panic(err)
	}
	sum := sha256.Sum256(mustJSON([]any{pruned(plain), strings.TrimSpace(caBundle)}))
	return hex.EncodeToString(sum[:8])
}

// pruned drops nulls and empty lists and maps, which mean the same as absent ones.
func pruned(value any) any {
	switch v := value.(type) {
	case map[string]any:
		for key, inner := range v {
			if v[key] = pruned(inner); v[key] == nil {
				delete(v, key)
			}
		}
		if len(v) == 0 {
			return nil
		}
	case []any:
		for i := range v {
			v[i] = pruned(v[i])
		}
		if len(v) == 0 {
			return nil
		}
	}
	return value
}

func mustJSON(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // a spec holds only strings, numbers and booleans
	}
	return data
}
