package run

import (
	"context"

	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"joiner.dev/joiner/internal/doctor"
	"joiner.dev/joiner/internal/provider/ec2/awsapi"
)

// addDiagnosis has the controller run doctor's checks on an EC2 instance that is late to join.
func (s *settings) addDiagnosis(ctx context.Context, mgr manager.Manager) error {
	aws, err := awsapi.LoadConfig(ctx, "")
	if err != nil {
		return err
	}
	kube, err := kubernetes.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	s.control.Diagnose = (&doctor.Diagnoser{AWS: aws, ClusterName: s.clusterName, Kube: kube, Log: s.control.Log}).Diagnose
	return nil
}
