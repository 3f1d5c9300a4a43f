package cluster

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientauth "k8s.io/client-go/pkg/apis/clientauthentication/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"joiner.dev/joiner/internal/cli"
	"joiner.dev/joiner/internal/setup/cloud"
	"joiner.dev/joiner/internal/setup/ekscluster"
	"joiner.dev/joiner/internal/setup/ekstoken"
)

func kubeconfigCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "kubeconfig", Short: "Add the cluster to your kubeconfig, and switch to it", Args: cobra.NoArgs,
		Long:    "Add the cluster to your kubeconfig, and switch to it. The entry gets its tokens from joiner, so it needs no AWS CLI.",
		Example: "  joiner cluster kubeconfig -f cluster.yaml\n  joiner cluster kubeconfig --name shop --region us-west-2 --context shop",
	}
	target, format := addTargetFlags(cmd), cli.FormatFlag(cmd)
	paths := clientcmd.NewDefaultPathOptions()
	cmd.Flags().StringVar(&paths.LoadingRules.ExplicitPath, "kubeconfig", "", "file to merge into (default: $KUBECONFIG or ~/.kube/config)")
	context := cmd.Flags().String("context", "", "name of the context (default: the cluster's ARN)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		account, err := target.open(cmd)
		if err != nil {
			return err
		}
		live, err := ekscluster.Describe(cmd.Context(), account)
		if err != nil {
			return err
		} else if live == nil {
			return fmt.Errorf("there is no cluster %s in %s of account %s", account.Cluster, account.Region, account.ID)
		}
		server, ca, err := ekstoken.Endpoint(live)
		if err != nil {
			return err
		}
		name := cmp.Or(*context, aws.ToString(live.Arn))
		if err := merge(paths, name, aws.ToString(live.Arn), server, ca, plugin(account)); err != nil {
			return fmt.Errorf("updating the kubeconfig: %w", err)
		}
		if format.JSON() {
			return cli.WriteJSON(cmd.OutOrStdout(), map[string]string{"kubeconfig": paths.GetDefaultFilename(), "context": name, "server": server})
		}
		fmt.Fprintf(cmd.OutOrStdout(), "The current context in %s is now %s.\n", paths.GetDefaultFilename(), name)
		return nil
	}
	return cmd
}

// merge replaces the cluster's address and credentials, and keeps all else, such as the context's namespace.
func merge(paths *clientcmd.PathOptions, context, entry, server string, ca []byte, plugin *clientcmdapi.ExecConfig) error {
	config, err := paths.GetStartingConfig()
	if err != nil {
		return err
	}
	cluster := cmp.Or(config.Clusters[entry], clientcmdapi.NewCluster())
	cluster.Server, cluster.CertificateAuthorityData, cluster.CertificateAuthority, cluster.InsecureSkipTLSVerify = server, ca, "", false
	user := cmp.Or(config.AuthInfos[entry], clientcmdapi.NewAuthInfo())
	user.Exec, user.Token, user.TokenFile = plugin, "", ""
	pair := cmp.Or(config.Contexts[context], clientcmdapi.NewContext())
	pair.Cluster, pair.AuthInfo = entry, entry
	config.Clusters[entry], config.AuthInfos[entry], config.Contexts[context], config.CurrentContext = cluster, user, pair, context
	return clientcmd.ModifyConfig(paths, *config, false)
}

func plugin(account *cloud.Account) *clientcmdapi.ExecConfig {
	config := &clientcmdapi.ExecConfig{
		APIVersion: clientauth.SchemeGroupVersion.String(), InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
		Command: ownCommand(), Args: []string{"cluster", "token", "--name", account.Cluster, "--region", account.Region},
	}
	if profile := os.Getenv("AWS_PROFILE"); profile != "" {
		config.Env = []clientcmdapi.ExecEnvVar{{Name: "AWS_PROFILE", Value: profile}}
	}
	return config
}

// ownCommand prefers the bare name, which outlives an upgrade that moves the program.
func ownCommand() string {
	if _, err := exec.LookPath("joiner"); err != nil {
		if path, err := os.Executable(); err == nil {
			return path
		}
	}
	return "joiner"
}

func tokenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "token", Short: "Print a credential for kubectl; the entry that kubeconfig writes calls this", Args: cobra.NoArgs,
		Example: "  joiner cluster token --name shop --region us-west-2",
	}
	target := addTargetFlags(cmd)
	cli.FormatFlag(cmd) // the credential is JSON either way
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cluster, err := target.resolve(cmd)
		if err != nil {
			return err
		}
		cfg, err := cloud.LoadConfig(cmd.Context(), cluster.Region)
		if err != nil {
			return err
		}
		token, err := ekstoken.New(cmd.Context(), sts.NewFromConfig(cfg), cluster.Name)
		if err != nil {
			return err
		}
		return cli.WriteJSON(cmd.OutOrStdout(), clientauth.ExecCredential{
			TypeMeta: metav1.TypeMeta{APIVersion: clientauth.SchemeGroupVersion.String(), Kind: "ExecCredential"},
			Status:   &clientauth.ExecCredentialStatus{Token: token.Value, ExpirationTimestamp: new(metav1.NewTime(token.Expires))},
		})
	}
	return cmd
}
