package identity

import (
	"context"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

type request = certificatesv1.CertificateSigningRequest

func (i *Issuer) issueCertificate(ctx context.Context, node string) (Credential, error) {
	keyPEM, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return Credential{}, err
	}
	key, err := keyutil.ParsePrivateKeyPEM(keyPEM)
	if err != nil {
		return Credential{}, err
	}
	text, err := cert.MakeCSR(key, &pkix.Name{CommonName: nodeUser(node), Organization: []string{nodesGroup}}, nil, nil)
	if err != nil {
		return Credential{}, err
	}
	csr, err := i.client.CertificatesV1().CertificateSigningRequests().Create(ctx, &request{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "joiner-"},
		Spec: certificatesv1.CertificateSigningRequestSpec{
			Request: text, SignerName: certificatesv1.KubeAPIServerClientKubeletSignerName, ExpirationSeconds: new(int32(lifetime.Seconds())),
			Usages: []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageClientAuth},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return Credential{}, fmt.Errorf("requesting a certificate: %w", err)
	}
	certificate, err := i.awaitSignature(ctx, csr.Name)
	if err != nil {
		return Credential{}, fmt.Errorf("CertificateSigningRequest %s: %w", csr.Name, err)
	}
	return Credential{User: nodeUser(node), Certificate: certificate, Key: keyPEM}, nil
}

func (i *Issuer) awaitSignature(ctx context.Context, name string) (certificate []byte, err error) {
	err = wait.PollUntilContextTimeout(ctx, pollInterval, time.Minute, true, func(ctx context.Context) (bool, error) {
		csr, err := i.client.CertificatesV1().CertificateSigningRequests().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		if len(csr.Status.Conditions) == 0 {
			return false, i.approve(ctx, csr)
		}
		for _, c := range csr.Status.Conditions {
			if c.Type == certificatesv1.CertificateDenied || c.Type == certificatesv1.CertificateFailed {
				return false, fmt.Errorf("%s: %s", c.Type, c.Message)
			}
		}
		certificate = csr.Status.Certificate
		return len(certificate) > 0, nil
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, errors.New("nothing signed it: kube-controller-manager needs --cluster-signing-cert-file and --cluster-signing-key-file")
	}
	return certificate, err
}

// approve gives way to whoever decided first.
func (i *Issuer) approve(ctx context.Context, csr *request) error {
	csr.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{{
		Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue, Reason: "JoinerExpected", Message: "Joiner expected this request.",
	}}
	_, err := i.client.CertificatesV1().CertificateSigningRequests().UpdateApproval(ctx, csr.Name, csr, metav1.UpdateOptions{})
	if err != nil && !apierrors.IsConflict(err) {
		return fmt.Errorf("approving CertificateSigningRequest %s: %w", csr.Name, err)
	}
	return nil
}

// Expected describes the one kind of request that may be approved.
type Expected struct {
	signer, user, node string
	usage              certificatesv1.KeyUsage
	// names are those that the certificate may carry.
	names []string
}

// Client expects the holder of a credential to ask for a node's client certificate.
func Client(node string, holder Credential) Expected {
	return Expected{signer: certificatesv1.KubeAPIServerClientKubeletSignerName, usage: certificatesv1.UsageClientAuth, user: holder.User, node: node}
}

// Serving expects a node to ask for a serving certificate on its name and on addresses that were seen on the host.
func Serving(node string, addresses []string) Expected {
	return Expected{
		signer: certificatesv1.KubeletServingSignerName, usage: certificatesv1.UsageServerAuth,
		user: nodeUser(node), node: node, names: append([]string{node}, addresses...),
	}
}

// Approve approves each pending request that is expected, and leaves all others pending.
// It says what is wrong with those that came from an expected user.
func (i *Issuer) Approve(ctx context.Context, expected ...Expected) (passedOver []string, err error) {
	list, err := i.client.CertificatesV1().CertificateSigningRequests().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing CertificateSigningRequests: %w", err)
	}
	for _, csr := range list.Items {
		at := slices.IndexFunc(expected, func(e Expected) bool { return e.user == csr.Spec.Username && e.signer == csr.Spec.SignerName })
		if at < 0 || len(csr.Status.Conditions) > 0 {
			continue
		}
		if err := expected[at].check(csr.Spec); err != nil {
			passedOver = append(passedOver, fmt.Sprintf("CertificateSigningRequest %s was not approved: %v", csr.Name, err))
		} else if err := i.approve(ctx, &csr); err != nil {
			return nil, err
		}
	}
	return passedOver, nil
}

func (e Expected) check(spec certificatesv1.CertificateSigningRequestSpec) error {
	block, _ := pem.Decode(spec.Request)
	if block == nil {
		return errors.New("it is not PEM")
	}
	asked, err := x509.ParseCertificateRequest(block.Bytes)
	if err != nil {
		return err
	}
	if asked.Subject.CommonName != nodeUser(e.node) || !slices.Equal(asked.Subject.Organization, []string{nodesGroup}) {
		return fmt.Errorf("its subject is %q", asked.Subject)
	}
	if len(asked.EmailAddresses)+len(asked.URIs) > 0 {
		return errors.New("it names a mail address or a URI")
	}
	for _, usage := range spec.Usages {
		if usage != e.usage && usage != certificatesv1.UsageDigitalSignature && usage != certificatesv1.UsageKeyEncipherment {
			return fmt.Errorf("it asks for the usage %q", usage)
		}
	}
	for _, name := range asked.DNSNames {
		if !slices.Contains(e.names, name) {
			return fmt.Errorf("it names %q, which is not the node's name", name)
		}
	}
	for _, ip := range asked.IPAddresses {
		if !slices.ContainsFunc(e.names, func(name string) bool { return ip.Equal(net.ParseIP(name)) }) {
			return fmt.Errorf("it names %s, which is not an address of the host", ip)
		}
	}
	return nil
}
