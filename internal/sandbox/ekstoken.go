package sandbox

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// acceptEKSTokens returns the flags that make the API server take the tokens of "aws eks get-token".
func (s *Sandbox) acceptEKSTokens() ([]string, error) {
	address, err := s.serve(http.HandlerFunc(reviewToken))
	if err != nil {
		return nil, err
	}
	path := filepath.Join(s.LogDir(), "token-webhook.kubeconfig")
	flags := []string{"--authentication-token-webhook-config-file=" + path, "--authentication-token-webhook-version=v1"}
	return flags, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"webhook": {Server: address}},
		Contexts:       map[string]*clientcmdapi.Context{"webhook": {Cluster: "webhook"}},
		CurrentContext: "webhook",
	}, path)
}

func reviewToken(w http.ResponseWriter, r *http.Request) {
	var review authenticationv1.TokenReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	review.Status = authenticationv1.TokenReviewStatus{}
	if key := signerOf(review.Spec.Token); key != "" {
		review.Status.Authenticated = true
		review.Status.User = authenticationv1.UserInfo{Username: "aws:" + key, Groups: []string{"system:masters"}}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(review) // The API server asks again if the reply is lost.
}

// signerOf returns the access key of a well-formed EKS token, which is a presigned call to STS.
// As in the simulated AWS, any key will do, and the call is never made.
func signerOf(token string) string {
	encoded, isEKS := strings.CutPrefix(token, "k8s-aws-v1.")
	decoded, err := base64.RawURLEncoding.DecodeString(encoded)
	if !isEKS || err != nil {
		return ""
	}
	call, err := url.Parse(string(decoded))
	if err != nil {
		return ""
	}
	query := call.Query()
	if query.Get("Action") != "GetCallerIdentity" || !slices.Contains(strings.Split(query.Get("X-Amz-SignedHeaders"), ";"), "x-k8s-aws-id") {
		return ""
	}
	key, _, _ := strings.Cut(query.Get("X-Amz-Credential"), "/")
	return key
}
