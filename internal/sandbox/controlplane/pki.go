package controlplane

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"
)

const credentialLifetime = 365 * 24 * time.Hour

// identity is a certificate and its key.
type identity struct {
	cert            *x509.Certificate
	key             crypto.Signer
	certPEM, keyPEM []byte
}

// issue signs template with the authority, or with itself if there is none.
func issue(authority *identity, template *x509.Certificate) (*identity, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(credentialLifetime)
	template.KeyUsage |= x509.KeyUsageDigitalSignature
	template.BasicConstraintsValid = true
	if authority == nil {
		authority = &identity{cert: template, key: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, authority.cert, key.Public(), authority.key)
	if err != nil {
		return nil, err
	}
	id := &identity{key: key, certPEM: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})}
	if id.cert, err = x509.ParseCertificate(der); err != nil {
		return nil, err
	}
	id.keyPEM, err = keyutil.MarshalPrivateKeyToPEM(key)
	return id, err
}

func clientTemplate(user string, groups ...string) *x509.Certificate {
	return &x509.Certificate{
		Subject:     pkix.Name{CommonName: user, Organization: groups},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
}

// writePKI makes a new authority, and the keys that the control plane's programs read.
func (c *ControlPlane) writePKI() error {
	var err error
	c.authority, err = issue(nil, &x509.Certificate{Subject: pkix.Name{CommonName: "joiner-sandbox"}, IsCA: true, KeyUsage: x509.KeyUsageCertSign})
	if err != nil {
		return err
	}
	c.CACert = c.authority.certPEM
	identities := map[string]*identity{"ca": c.authority}
	for name, template := range map[string]*x509.Certificate{
		"kubelet-client":  clientTemplate("kube-apiserver", "system:masters"),
		"service-account": {Subject: pkix.Name{CommonName: "service-accounts"}},
		"apiserver": {
			Subject:     pkix.Name{CommonName: "kube-apiserver"},
			ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
			DNSNames:    []string{"localhost", "kubernetes", "kubernetes.default", "kubernetes.default.svc"},
			IPAddresses: []net.IP{net.ParseIP(loopback), net.ParseIP(c.options.Address), net.ParseIP(apiServiceIP)},
		},
	} {
		if identities[name], err = issue(c.authority, template); err != nil {
			return err
		}
	}
	for name, id := range identities {
		if err := os.WriteFile(c.path(name+".crt"), id.certPEM, 0o600); err != nil {
			return err
		}
		if err := os.WriteFile(c.path(name+".key"), id.keyPEM, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// UserKubeconfig writes a kubeconfig for a user who has a client certificate, and returns its path.
func (c *ControlPlane) UserKubeconfig(user string, groups ...string) (string, error) {
	id, err := issue(c.authority, clientTemplate(user, groups...))
	if err != nil {
		return "", err
	}
	return c.writeKubeconfig(user, "", &clientcmdapi.AuthInfo{ClientCertificateData: id.certPEM, ClientKeyData: id.keyPEM})
}

// ServiceAccountKubeconfig writes a kubeconfig with the rights of a ServiceAccount, and returns its path.
// It creates the account if there is none.
func (c *ControlPlane) ServiceAccountKubeconfig(ctx context.Context, namespace, name string) (string, error) {
	accounts := c.Client.CoreV1().ServiceAccounts(namespace)
	_, err := accounts.Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return "", fmt.Errorf("creating ServiceAccount %s/%s: %w", namespace, name, err)
	}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(credentialLifetime.Seconds()))}}
	token, err := accounts.CreateToken(ctx, name, request, metav1.CreateOptions{})
	if err != nil {
		return "", fmt.Errorf("requesting a token for %s/%s: %w", namespace, name, err)
	}
	return c.writeKubeconfig(namespace+"."+name, namespace, &clientcmdapi.AuthInfo{Token: token.Status.Token})
}

func (c *ControlPlane) writeKubeconfig(user, namespace string, auth *clientcmdapi.AuthInfo) (string, error) {
	path := filepath.Join(c.Dir, url.QueryEscape(user)+".kubeconfig")
	return path, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"sandbox": {Server: c.URL, CertificateAuthorityData: c.CACert}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{user: auth},
		Contexts:       map[string]*clientcmdapi.Context{"sandbox": {Cluster: "sandbox", AuthInfo: user, Namespace: namespace}},
		CurrentContext: "sandbox",
	}, path)
}
