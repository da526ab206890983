package plugin

import (
	"context"
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/lru"

	"snug.scheduler/go/api/snugv1"
)

const (
	memberKey fwk.StateKey = Name + "/member"
	// The framework's own limit. snugd gives a plan up much sooner.
	permitTimeout = 15 * time.Minute
	// How often snugd is asked whether a gang that waits in Permit still has its plan.
	gangPollInterval = time.Second
	// The members of a gang that is forgotten too soon are woken by snugd alone.
	mostGangsRemembered = 1000
)

// member is a gang's pod that snugd has reserved. It never changes.
type member struct {
	pod   *corev1.Pod // as it was before the scheduler gave it a node
	node  string
	gang  string
	waits bool // for other members to be reserved
}

func (m *member) Clone() fwk.StateData {
	return m
}

// gangs knows, by gang, where the members are held up. Any goroutine may use it.
type gangs struct {
	mutex sync.Mutex
	// A gang has an entry for as long as it is polled, even if no member is left.
	inPermit map[string]map[types.UID]*member
	// Of map[string]*corev1.Pod, by UID: the members that were sent back to the queue.
	refused *lru.Cache
}

func newGangs() *gangs {
	return &gangs{inPermit: map[string]map[types.UID]*member{}, refused: lru.New(mostGangsRemembered)}
}

func (g *gangs) noteRefused(gang string, pod *corev1.Pod) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	pods, found := g.refused.Get(gang)
	if !found {
		pods = map[string]*corev1.Pod{}
		g.refused.Add(gang, pods)
	}
	pods.(map[string]*corev1.Pod)[string(pod.UID)] = pod
}

// takeRefused returns the member's refused siblings, and forgets them.
func (g *gangs) takeRefused(m *member) map[string]*corev1.Pod {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	found, _ := g.refused.Get(m.gang)
	g.refused.Remove(m.gang)
	pods, _ := found.(map[string]*corev1.Pod)
	delete(pods, string(m.pod.UID))
	return pods
}

// enterPermit says whether the gang now needs polling.
func (g *gangs) enterPermit(m *member) (isFirst bool) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if isFirst = g.inPermit[m.gang] == nil; isFirst {
		g.inPermit[m.gang] = map[types.UID]*member{}
	}
	g.inPermit[m.gang][m.pod.UID] = m
	return isFirst
}

// leavePermit returns false if that attempt of the pod had left already.
func (g *gangs) leavePermit(m *member) bool {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if g.inPermit[m.gang][m.pod.UID] != m {
		return false
	}
	delete(g.inPermit[m.gang], m.pod.UID)
	return true
}

func (g *gangs) waiting(gang string) map[types.UID]*member {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	return maps.Clone(g.inPermit[gang])
}

// endPolling does so only if no member waits.
func (g *gangs) endPolling(gang string) bool {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if len(g.inPermit[gang]) > 0 {
		return false
	}
	delete(g.inPermit, gang)
	return true
}

// memberOf gives nil unless this attempt has reserved a gang's member.
func memberOf(state fwk.CycleState) *member {
	data, _ := state.Read(memberKey)
	reserved, _ := data.(*member)
	return reserved
}

// Permit holds a gang's member until snugd has reserved them all, so that no volume or claim is
// bound for a gang that then does not start. The member that completes the gang lets the others go.
func (p *Plugin) Permit(ctx context.Context, state fwk.CycleState, _ *corev1.Pod, _ string) (*fwk.Status, time.Duration) {
	reserved := memberOf(state)
	if reserved == nil {
		return nil, 0
	}
	if !reserved.waits {
		p.allow(p.gangs.waiting(reserved.gang))
		return nil, 0
	}
	// The gang has a plan, so its other members need not sit out their back-off.
	if siblings := p.gangs.takeRefused(reserved); len(siblings) > 0 {
		p.handle.Activate(klog.FromContext(ctx), siblings)
	}
	if p.gangs.enterPermit(reserved) {
		go p.poll(p.snugd.lifetime, reserved.gang)
	}
	return fwk.NewStatus(fwk.Wait), permitTimeout
}

// poll ends the members' wait once snugd has given their plan up, or cannot say.
func (p *Plugin) poll(ctx context.Context, gang string) {
	for !p.gangs.endPolling(gang) {
		select {
		case <-ctx.Done():
			return
		case <-time.After(gangPollInterval):
		}
		members := p.gangs.waiting(gang)
		for _, anyMember := range members {
			if response, err := p.reserve(ctx, anyMember.pod, anyMember.node); err != nil {
				p.reject(ctx, members, err.Error())
			} else if !response.WaitsForGang {
				p.allow(members)
			}
			break
		}
	}
}

// endWait passes over a member that the framework has yet to list as waiting. The next poll has it.
func (p *Plugin) endWait(members map[types.UID]*member, end func(*member, waitingPod)) {
	for uid, each := range members {
		if waiting := p.handle.GetWaitingPod(uid); waiting != nil && p.gangs.leavePermit(each) {
			end(each, waiting)
		}
	}
}

func (p *Plugin) allow(members map[types.UID]*member) {
	p.endWait(members, func(_ *member, waiting waitingPod) { waiting.Allow(Name) })
}

// reject has the members tried once more, since a snugd that has restarted would not wake them.
func (p *Plugin) reject(ctx context.Context, members map[types.UID]*member, why string) {
	p.endWait(members, func(each *member, waiting waitingPod) {
		waiting.Reject(Name, why)
		p.retryAfter(ctx, each.pod, retryDelay)
	})
}

// postFilterMember preempts for no member: snugd evicts for the whole gang or not at all. It tells
// snugd when another filter has refused the planned node.
func (p *Plugin) postFilterMember(ctx context.Context, current *cycle) *fwk.Status {
	p.gangs.noteRefused(current.gang, current.pod)
	if !current.shortlisted {
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable)
	}
	request := &snugv1.PreemptRequest{ForScheduler: true}
	if _, err := ask(ctx, p.snugd, p.args.Timeout.Duration+snugdPatience, p.snugd.client.Preempt, current.pod, request); err != nil {
		p.retryAfter(ctx, current.pod, retryDelay)
		return lastWord(err.Error())
	}
	return lastWord("The node that snugd planned for this member of a gang was refused; it plans again.")
}
