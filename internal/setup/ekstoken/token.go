// Package ekstoken signs in to an EKS cluster with AWS credentials alone: no kubeconfig and no AWS CLI.
package ekstoken

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"k8s.io/client-go/rest"
)

// lifetime is a minute short of the fifteen for which EKS accepts a token.
const lifetime = 14 * time.Minute

// Token is a bearer token for one cluster.
type Token struct {
	Value   string
	Expires time.Time
}

// New signs a token. It is a request for the caller's identity, which the cluster passes on to STS; nothing is sent now.
func New(ctx context.Context, client *sts.Client, cluster string) (Token, error) {
	expires := time.Now().Add(lifetime)
	request, err := sts.NewPresignClient(client).PresignGetCallerIdentity(ctx, &sts.GetCallerIdentityInput{},
		sts.WithPresignClientFromClientOptions(sts.WithAPIOptions(
			smithyhttp.SetHeaderValue("x-k8s-aws-id", cluster),
			smithyhttp.SetHeaderValue("X-Amz-Expires", "60"), // required, and then ignored
		)))
	if err != nil {
		return Token{}, fmt.Errorf("signing a token for cluster %s: %w", cluster, err)
	}
	// A signature dies with the session that made it.
	if keys, err := client.Options().Credentials.Retrieve(ctx); err == nil && keys.CanExpire && keys.Expires.Before(expires) {
		expires = keys.Expires
	}
	return Token{Value: "k8s-aws-v1." + base64.RawURLEncoding.EncodeToString([]byte(request.URL)), Expires: expires}, nil
}

// Endpoint returns a cluster's address and its CA certificate as PEM.
func Endpoint(cluster *ekstypes.Cluster) (address string, ca []byte, err error) {
	if cluster.Endpoint == nil || cluster.CertificateAuthority == nil {
		return "", nil, errors.New("the cluster has no endpoint yet: it is " + string(cluster.Status))
	}
	ca, err = base64.StdEncoding.DecodeString(aws.ToString(cluster.CertificateAuthority.Data))
	if err != nil {
		return "", nil, fmt.Errorf("reading the cluster's CA certificate: %w", err)
	}
	return *cluster.Endpoint, ca, nil
}

// Config returns connection settings for a cluster as DescribeCluster gave it. They renew their own token.
func Config(client *sts.Client, cluster *ekstypes.Cluster) (*rest.Config, error) {
	address, ca, err := Endpoint(cluster)
	if err != nil {
		return nil, err
	}
	return &rest.Config{
		Host: address, TLSClientConfig: rest.TLSClientConfig{CAData: ca}, QPS: 50, Burst: 100,
		WrapTransport: func(next http.RoundTripper) http.RoundTripper {
			return &signer{next: next, client: client, cluster: aws.ToString(cluster.Name)}
		},
	}, nil
}

type signer struct {
	next    http.RoundTripper
	client  *sts.Client
	cluster string

	mu    sync.Mutex
	token Token
}

func (s *signer) RoundTrip(request *http.Request) (*http.Response, error) {
	token, err := s.current(request.Context())
	if err != nil {
		return nil, err
	}
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+token)
	return s.next.RoundTrip(request)
}

func (s *signer) current(ctx context.Context) (token string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !time.Now().Before(s.token.Expires) {
		s.token, err = New(ctx, s.client, s.cluster)
	}
	return s.token.Value, err
}
