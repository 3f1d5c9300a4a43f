package aws

import (
	"cmp"
	"crypto/md5"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	defaultVisibility = 30 * time.Second
	defaultRetention  = 4 * 24 * time.Hour
	longestWait       = 20 * time.Second
	pollInterval      = 50 * time.Millisecond
)

// Queue is an SQS queue. Every queue receives EC2's events, as if rules sent them there.
type Queue struct {
	Name       string
	Attributes map[string]string
	Tags       Tags

	messages []*message
}

type message struct {
	id, body        string
	sent, visibleAt time.Time
	receipts        int
}

// Queue returns the queue of this name, or nil.
func (a *Account) Queue(name string) *Queue {
	return first(a.Queues, func(q *Queue) bool { return q.Name == name })
}

// Backlog counts the messages that have not been deleted.
func (q *Queue) Backlog() int { return len(q.messages) }

func queueActions() []action {
	return []action{
		onQueue("sqs:GetQueueUrl", func(c *Cloud, r *request, q *Queue) (doc, error) { return doc{"QueueUrl": r.queueURL(q)}, nil }),
		onQueue("sqs:GetQueueAttributes", (*Cloud).getQueueAttributes),
		onQueue("sqs:SendMessage", (*Cloud).sendMessage),
		onQueue("sqs:ReceiveMessage", (*Cloud).receiveMessages),
		onQueue("sqs:DeleteMessage", (*Cloud).deleteMessage),
	}
}

func (r *request) queueURL(q *Queue) string {
	return "http://" + r.host + "/" + AccountID + "/" + q.Name
}

// onQueue is an action on the existing queue that QueueUrl or QueueName names.
func onQueue(name string, handle func(*Cloud, *request, *Queue) (doc, error)) action {
	queueName := func(r *request) string { return cmp.Or(r.Text("QueueName"), lastSegment(r.Text("QueueUrl"))) }
	return action{
		name:  name,
		needs: on(func(c *Cloud, r *request) string { return c.arn("sqs", queueName(r)) }),
		handle: func(c *Cloud, r *request) (doc, error) {
			queue := c.account.Queue(queueName(r))
			if queue == nil {
				return nil, fail("QueueDoesNotExist", "The specified queue does not exist.")
			}
			return handle(c, r, queue)
		},
	}
}

func (c *Cloud) getQueueAttributes(_ *request, q *Queue) (doc, error) {
	return doc{"Attributes": Tags(q.Attributes).with(Tags{"QueueArn": c.arn("sqs", q.Name), "ApproximateNumberOfMessages": strconv.Itoa(q.Backlog())})}, nil
}

// digest is the checksum that SQS clients verify.
func digest(body string) string {
	sum := md5.Sum([]byte(body))
	return hex.EncodeToString(sum[:])
}

// enqueue adds a message, after dropping those past the queue's retention.
func (c *Cloud) enqueue(q *Queue, body string) *message {
	c.expireMessages(q)
	m := &message{id: c.newUUID(), body: body, sent: c.now()}
	q.messages = append(q.messages, m)
	return m
}

func (c *Cloud) expireMessages(q *Queue) {
	seconds, _ := strconv.Atoi(q.Attributes["MessageRetentionPeriod"])
	oldest := c.now().Add(-cmp.Or(time.Duration(seconds)*time.Second, defaultRetention))
	for len(q.messages) > 0 && q.messages[0].sent.Before(oldest) {
		q.messages = q.messages[1:]
	}
}

func (c *Cloud) sendMessage(r *request, q *Queue) (doc, error) {
	if r.Text("MessageBody") == "" {
		return nil, fail("MissingParameter", "The request must contain the parameter MessageBody.")
	}
	m := c.enqueue(q, r.Text("MessageBody"))
	return doc{"MessageId": m.id, "MD5OfMessageBody": digest(m.body)}, nil
}

func (c *Cloud) receiveMessages(r *request, q *Queue) (doc, error) {
	limit, wait := cmp.Or(r.Int("MaxNumberOfMessages"), 1), time.Duration(r.Int("WaitTimeSeconds"))*time.Second
	if limit < 1 || limit > 10 || wait > longestWait {
		return nil, fail("InvalidParameterValue", "MaxNumberOfMessages must be between 1 and 10, and WaitTimeSeconds at most 20.")
	}
	visibility := defaultVisibility
	if r.Get("VisibilityTimeout") != nil {
		visibility = time.Duration(r.Int("VisibilityTimeout")) * time.Second
	}
	for deadline := c.now().Add(wait); ; {
		if received := c.takeMessages(q, limit, visibility); len(received) > 0 {
			return doc{"Messages": received}, nil
		}
		if !c.now().Before(deadline) || !c.pause(r) {
			return nil, nil
		}
	}
}

// pause lets go of the lock for a moment, and reports whether the call is still wanted.
func (c *Cloud) pause(r *request) bool {
	c.mu.Unlock()
	defer c.mu.Lock()
	select {
	case <-time.After(pollInterval):
		return true
	case <-r.ctx.Done():
	case <-c.closed:
	}
	return false
}

func (c *Cloud) takeMessages(q *Queue, limit int, visibility time.Duration) []doc {
	c.expireMessages(q)
	var received []doc
	now := c.now()
	for _, m := range q.messages {
		if len(received) == limit || m.visibleAt.After(now) {
			continue
		}
		m.receipts++
		m.visibleAt = now.Add(visibility)
		count := strconv.Itoa(m.receipts)
		received = append(received, doc{
			"MessageId": m.id, "ReceiptHandle": m.id + "#" + count, "Body": m.body, "MD5OfBody": digest(m.body),
			"Attributes": doc{"SentTimestamp": strconv.FormatInt(m.sent.UnixMilli(), 10), "ApproximateReceiveCount": count},
		})
	}
	return received
}

func (c *Cloud) deleteMessage(r *request, q *Queue) (doc, error) {
	id, _, valid := strings.Cut(r.Text("ReceiptHandle"), "#")
	if !valid {
		return nil, fail("ReceiptHandleIsInvalid", "The input receipt handle is invalid.")
	}
	q.messages = slices.DeleteFunc(q.messages, func(m *message) bool { return m.id == id })
	return nil, nil
}
