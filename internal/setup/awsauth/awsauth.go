// Package awsauth reads and edits kube-system/aws-auth, the ConfigMap that maps IAM principals to Kubernetes users.
//
// A mistake there locks people and nodes out, and EKS writes to it too. So an edit keeps every entry, field and comment
// that it was not asked to change, refuses a map that it cannot parse, and is written under a resource-version check.
package awsauth

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"
)

// Where the ConfigMap is.
const (
	Namespace = "kube-system"
	Name      = "aws-auth"
)

// addedAnnotation lists, a line each, the principals that Joiner added. Its name carries the format's version.
const addedAnnotation = "joiner.dev/added-v1"

// Mapping admits a principal.
type Mapping struct {
	// Principal is a role's or a user's ARN, or an account's ID.
	Principal string
	Username  string
	Groups    []string
}

// Node returns the mapping that lets Linux instances with a role join as nodes.
func Node(roleARN string) Mapping {
	return Mapping{Principal: roleARN, Username: "system:node:{{EC2PrivateDNSName}}", Groups: []string{"system:bootstrappers", "system:nodes"}}
}

// WithoutPath drops the path from a role's ARN. An entry that has one never matches.
func WithoutPath(principal string) string {
	if account, name, isRole := strings.Cut(principal, ":role/"); isRole {
		return account + ":role/" + name[strings.LastIndex(name, "/")+1:]
	}
	return principal
}

type entry struct {
	RoleARN  string   `yaml:"rolearn,omitempty"`
	UserARN  string   `yaml:"userarn,omitempty"`
	Username string   `yaml:"username,omitempty"`
	Groups   []string `yaml:"groups,omitempty"`
}

var lists = []string{"mapRoles", "mapUsers", "mapAccounts"}

func listFor(principal string) string {
	switch {
	case strings.Contains(principal, ":role/"):
		return "mapRoles"
	case strings.HasPrefix(principal, "arn:"):
		return "mapUsers"
	}
	return "mapAccounts"
}

// list is one of the ConfigMap's YAML lists. mappings[i] is what items.Content[i] says.
type list struct {
	document, items *yaml.Node
	mappings        []Mapping
}

func parse(configMap *corev1.ConfigMap, key string) (*list, error) {
	l := &list{document: &yaml.Node{}}
	decoder := yaml.NewDecoder(strings.NewReader(configMap.Data[key]))
	if err := decoder.Decode(l.document); err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s in %s/%s is not valid YAML: %w", key, Namespace, Name, err)
	}
	if len(l.document.Content) == 0 || l.document.Content[0].ShortTag() == "!!null" {
		l.document = &yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{{Kind: yaml.SequenceNode}}}
	}
	l.items = l.document.Content[0]
	if l.items.Kind != yaml.SequenceNode || !errors.Is(decoder.Decode(&yaml.Node{}), io.EOF) {
		return nil, fmt.Errorf("%s in %s/%s is not a single YAML list", key, Namespace, Name)
	}
	for _, item := range l.items.Content {
		if key == "mapAccounts" {
			l.mappings = append(l.mappings, Mapping{Principal: item.Value})
			continue
		}
		var e entry
		if err := item.Decode(&e); err != nil {
			return nil, fmt.Errorf("%s in %s/%s has a malformed entry: %w", key, Namespace, Name, err)
		}
		l.mappings = append(l.mappings, Mapping{Principal: e.RoleARN + e.UserARN, Username: e.Username, Groups: e.Groups})
	}
	return l, nil
}

// find returns the entry that counts for a principal, which is its last, or -1.
func (l *list) find(principal string) int {
	for i, m := range slices.Backward(l.mappings) {
		if strings.EqualFold(m.Principal, principal) {
			return i
		}
	}
	return -1
}

func (l *list) store(configMap *corev1.ConfigMap, key string) error {
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	l.items.Style = 0
	if err := encoder.Encode(l.document); err != nil {
		return err
	}
	if configMap.Data == nil {
		configMap.Data = map[string]string{}
	}
	configMap.Data[key] = text.String()
	// Reading it back catches, for one, an alias whose anchor went with a removed entry.
	_, err := parse(configMap, key)
	return err
}

// Mappings returns the roles, users and accounts that a ConfigMap admits.
func Mappings(configMap *corev1.ConfigMap) ([]Mapping, error) {
	var all []Mapping
	for _, key := range lists {
		l, err := parse(configMap, key)
		if err != nil {
			return nil, err
		}
		all = append(all, l.mappings...)
	}
	return all, nil
}

// Merge admits a principal, and reports whether that changed the ConfigMap. An entry that Joiner added is made to
// match. Anyone else's keeps its groups and gains the missing ones; if it names another user, that is an error.
func Merge(configMap *corev1.ConfigMap, want Mapping) (bool, error) {
	want.Principal = WithoutPath(want.Principal)
	key := listFor(want.Principal)
	l, err := parse(configMap, key)
	if err != nil {
		return false, err
	}
	i := l.find(want.Principal)
	if i < 0 {
		item := &yaml.Node{}
		content := map[string]any{
			"mapRoles":    entry{RoleARN: want.Principal, Username: want.Username, Groups: want.Groups},
			"mapUsers":    entry{UserARN: want.Principal, Username: want.Username, Groups: want.Groups},
			"mapAccounts": want.Principal,
		}
		if err := item.Encode(content[key]); err != nil {
			return false, err
		}
		l.items.Content = append(l.items.Content, item)
		setAdded(configMap, append(Added(configMap), want.Principal))
		return true, l.store(configMap, key)
	}
	have := l.mappings[i]
	if !slices.Contains(Added(configMap), want.Principal) {
		if want, err = widen(have, want); err != nil {
			return false, err
		}
	}
	if have.Username == want.Username && slices.Equal(have.Groups, want.Groups) {
		return false, nil
	}
	if err := errors.Join(setField(l.items.Content[i], "username", want.Username), setField(l.items.Content[i], "groups", want.Groups)); err != nil {
		return false, err
	}
	return true, l.store(configMap, key)
}

func widen(have, want Mapping) (Mapping, error) {
	if want.Username != "" && want.Username != have.Username {
		return have, fmt.Errorf("%s/%s already maps %s to the user %q, not %q; change or remove that entry yourself",
			Namespace, Name, have.Principal, have.Username, want.Username)
	}
	have.Groups = slices.Clone(have.Groups)
	for _, group := range want.Groups {
		if !slices.Contains(have.Groups, group) {
			have.Groups = append(have.Groups, group)
		}
	}
	return have, nil
}

func setField(item *yaml.Node, name string, value any) error {
	if item.Kind != yaml.MappingNode {
		return fmt.Errorf("the entry on line %d is an alias; write it out", item.Line)
	}
	encoded := &yaml.Node{}
	if err := encoded.Encode(value); err != nil {
		return err
	}
	for i := 0; i < len(item.Content); i += 2 {
		if item.Content[i].Value == name {
			item.Content[i+1] = encoded
			return nil
		}
	}
	item.Content = append(item.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: name}, encoded)
	return nil
}

// Added returns the principals that Joiner added.
func Added(configMap *corev1.ConfigMap) []string {
	return strings.Fields(configMap.Annotations[addedAnnotation])
}

func setAdded(configMap *corev1.ConfigMap, principals []string) {
	slices.Sort(principals)
	metav1.SetMetaDataAnnotation(&configMap.ObjectMeta, addedAnnotation, strings.Join(slices.Compact(principals), "\n"))
	if len(principals) == 0 {
		delete(configMap.Annotations, addedAnnotation)
	}
}

// RemoveAdded takes out the entries that Joiner added, and no others.
func RemoveAdded(configMap *corev1.ConfigMap) error {
	for _, principal := range Added(configMap) {
		key := listFor(principal)
		l, err := parse(configMap, key)
		if err != nil {
			return err
		}
		if i := l.find(principal); i >= 0 {
			l.items.Content = slices.Delete(l.items.Content, i, i+1)
			if err := l.store(configMap, key); err != nil {
				return err
			}
		}
	}
	setAdded(configMap, nil)
	return nil
}

// Get reads the ConfigMap. If there is none, it returns an empty one without a resource version.
func Get(ctx context.Context, client corev1client.ConfigMapsGetter) (*corev1.ConfigMap, error) {
	configMap, err := client.ConfigMaps(Namespace).Get(ctx, Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: Name}}, nil
	}
	return configMap, err
}

// Edit reads the ConfigMap, changes it and writes it back. If another writer came between, it starts again.
func Edit(ctx context.Context, client corev1client.ConfigMapsGetter, change func(*corev1.ConfigMap) error) error {
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	return retry.OnError(wait.Backoff{Steps: 15, Duration: 20 * time.Millisecond, Factor: 1.4, Jitter: 1}, raced, func() error {
		configMap, err := Get(ctx, client)
		if err != nil {
			return err
		}
		if err := change(configMap); err != nil {
			return err
		}
		if configMap.ResourceVersion == "" {
			_, err = client.ConfigMaps(Namespace).Create(ctx, configMap, metav1.CreateOptions{})
		} else {
			_, err = client.ConfigMaps(Namespace).Update(ctx, configMap, metav1.UpdateOptions{})
		}
		return err
	})
}
