package doctor

import (
	"context"
	"encoding/base64"
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// stillWriting is the longest silence of a console that counts as advancing.
const stillWriting = 3 * time.Minute

const noCauseFound = "no check that could run shows why"

// hostFaults are the ways in which an image can be unfit for a kubelet.
var hostFaults = []struct{ sign, fix string }{
	{"running with swap on is not supported", "turn swap off in the image, or set failSwapOn to false"},
	{"invalid kernel flag", "set the sysctls that the kubelet names, or turn protectKernelDefaults off"},
	{"eni-max-pods.txt", "use a newer image that knows this instance type, or set maxPods"},
	{"not yet valid", "correct the image's clock: it must synchronise before the kubelet starts"},
	{"invalid Node Allocatable configuration", "reserve less in kubeReserved, systemReserved and evictionHard, or use larger instance types"},
}

var (
	complaint = regexp.MustCompile(`(?i)\b(fatal|failed|error|unable to|unauthorized|timeout|no such host|retrying request)\b`)
	bootEnded = regexp.MustCompile(`(?i)cloud-init.* finished|Windows is Ready to use|registered node`)
)

// lastLine returns the last line of a console that fits, or "".
func lastLine(console string, fits func(string) bool) (last string) {
	for line := range strings.Lines(console) {
		if line = strings.TrimSpace(line); line != "" && fits(line) {
			last = line
		}
	}
	return last
}

func (a *account) console(ctx context.Context, id *string) (text string, written time.Time, err error) {
	out, err := a.ec2.GetConsoleOutput(ctx, &ec2.GetConsoleOutputInput{InstanceId: id, Latest: new(true)})
	if hasCode(err, "Unsupported") { // Only Nitro instances give their latest output.
		out, err = a.ec2.GetConsoleOutput(ctx, &ec2.GetConsoleOutputInput{InstanceId: id})
	}
	if err != nil {
		return "", written, err
	}
	decoded, err := base64.StdEncoding.DecodeString(aws.ToString(out.Output))
	return string(decoded), aws.ToTime(out.Timestamp), err
}

// checkConsole looks for what only the machine itself can tell. explained says that its configuration already does.
func (e *exam) checkConsole(ctx context.Context, instance ec2types.Instance, stuck, explained bool) string {
	subject, age := "instance "+aws.ToString(instance.InstanceId), e.age(aws.ToTime(instance.LaunchTime))
	console, written, err := e.aws.console(ctx, instance.InstanceId)
	host := judgeHost(console, err)
	if e.add("host", subject, host) == Fail || explained {
		return console
	}
	const lookInside = "open a session on it (aws ssm start-session) and read: journalctl -u kubelet -u nodeadm-config -u cloud-final"
	switch lastComplaint := lastLine(console, complaint.MatchString); {
	case !stuck && e.objects == nil:
		e.add("registration", "instances", unchecked(errors.New("without the cluster's nodes, it is not known which have joined")))
	case !stuck:
		e.add("registration", subject, fine("it was launched %s ago, and may still join", age))
	case console != "" && !bootEnded.MatchString(console) && e.age(written) < stillWriting && !complaint.MatchString(lastLine(console, anyLine)):
		e.add("boot-time", subject, broken("it is still booting after %s; its console's last line is: %s", age, lastLine(console, anyLine)).
			fixBy("bake slow steps of the user data into the image, or allow more time with the pool's annotation joiner.dev/registration-timeout"))
	case lastComplaint != "":
		e.add("registration", subject, broken("it has not joined after %s; its console says: %s", age, lastComplaint).fixBy(lookInside))
	default:
		e.add("registration", subject, broken("it has not joined after %s, and %s", age, noCauseFound).fixBy(lookInside))
	}
	return console
}

func anyLine(string) bool { return true }

func judgeHost(console string, err error) verdict {
	if err != nil {
		return unchecked(err)
	}
	for _, fault := range hostFaults {
		if line := lastLine(console, func(line string) bool { return strings.Contains(line, fault.sign) && complaint.MatchString(line) }); line != "" {
			return broken("its console says: %s", line).fixBy("%s", fault.fix)
		}
	}
	if console == "" {
		return unchecked(errors.New("its console has no output yet"))
	}
	return fine("its console shows no fault of the image")
}
