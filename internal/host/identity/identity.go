// Package identity gets a kubelet its certificates without the cluster's CA key.
//
// The host receives only a credential that lasts minutes: a bootstrap token or, where the API server
// takes none, a node certificate. With it the kubelet asks for a certificate on a key that it made itself.
package identity

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"

	"joiner.dev/joiner/api/joiner/v1alpha1"
)

const (
	lifetime       = 15 * time.Minute
	pollInterval   = 250 * time.Millisecond
	bootstrapGroup = "system:bootstrappers:joiner"
	nodesGroup     = "system:nodes"
)

var errNoTokens = errors.New("the API server does not accept bootstrap tokens (it needs --enable-bootstrap-token-auth): use the identity csr")

// Issuer hands out credentials in one cluster. It is safe for concurrent use.
type Issuer struct {
	config *rest.Config
	client kubernetes.Interface
	// noTokens saves later hosts from finding out again.
	noTokens atomic.Bool
}

// NewIssuer returns an issuer that acts with the client's rights.
func NewIssuer(config *rest.Config, client kubernetes.Interface) *Issuer {
	return &Issuer{config: config, client: client}
}

// Credential is a token, or a certificate and its key.
type Credential struct {
	// User is who the API server takes its holder for.
	User             string
	Token            string
	Certificate, Key []byte
}

func nodeUser(node string) string { return "system:node:" + node }

// Issue returns a short-lived credential for a node, by one of the v1alpha1.Identity methods.
func (i *Issuer) Issue(ctx context.Context, node, method string) (Credential, error) {
	auto := method == v1alpha1.IdentityAuto
	if method == v1alpha1.IdentityToken || auto && !i.noTokens.Load() {
		credential, err := i.issueToken(ctx, node)
		if unsupported := errors.Is(err, errNoTokens) || apierrors.IsForbidden(err); !auto || !unsupported {
			return credential, err
		}
		i.noTokens.Store(true)
	}
	return i.issueCertificate(ctx, node)
}

func (i *Issuer) issueToken(ctx context.Context, node string) (Credential, error) {
	random := strings.ToLower(rand.Text())
	id, secret := random[:6], random[6:22]
	_, err := i.client.CoreV1().Secrets(metav1.NamespaceSystem).Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: "bootstrap-token-" + id},
		Type:       corev1.SecretTypeBootstrapToken,
		StringData: map[string]string{
			"description": "Joiner is joining " + node, "token-id": id, "token-secret": secret,
			"expiration":                     time.Now().Add(lifetime).UTC().Format(time.RFC3339),
			"usage-bootstrap-authentication": "true", "auth-extra-groups": bootstrapGroup,
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return Credential{}, fmt.Errorf("creating a bootstrap token: %w", err)
	}
	credential := Credential{User: "system:bootstrap:" + id, Token: id + "." + secret}
	if err := i.tryToken(ctx, credential.Token); err != nil {
		return Credential{}, errors.Join(err, i.Revoke(ctx, credential))
	}
	return credential, nil
}

// tryToken allows the API server a few seconds to see the new Secret.
func (i *Issuer) tryToken(ctx context.Context, token string) error {
	config := rest.AnonymousClientConfig(i.config)
	config.BearerToken = token
	holder, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	err = wait.ExponentialBackoffWithContext(ctx, wait.Backoff{Duration: 50 * time.Millisecond, Factor: 2, Steps: 7}, func(ctx context.Context) (bool, error) {
		_, err := holder.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
		return err == nil, nil
	})
	if err != nil && ctx.Err() == nil {
		return errNoTokens
	}
	return err
}

// Revoke ends a token at once, even if ctx has ended. A certificate can only run out.
func (i *Issuer) Revoke(ctx context.Context, credential Credential) error {
	id, _, isToken := strings.Cut(credential.Token, ".")
	if !isToken {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	err := i.client.CoreV1().Secrets(metav1.NamespaceSystem).Delete(ctx, "bootstrap-token-"+id, metav1.DeleteOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("deleting the bootstrap token %s: %w", id, err)
	}
	return nil
}

// Valid reports whether a PEM certificate is this node's and has not run out.
func Valid(certificate []byte, node string, now time.Time) bool {
	chain, err := cert.ParseCertsPEM(certificate)
	return err == nil && chain[0].Subject.CommonName == nodeUser(node) && now.Before(chain[0].NotAfter)
}
