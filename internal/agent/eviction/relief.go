package eviction

// A Relief frees a whole shortfall in one round. Who goes depends on whose eviction is refused, so it is a list to walk.
type Relief struct {
	round  *Round
	answer Answer
}

// Relief is for the first answer that has a shortfall and a pod to name. A burst of 0 allows none, and others do not limit it.
func (r *Round) Relief(answers []Answer, burst int) Relief {
	for _, answer := range answers {
		if answer.Requests = r.admit(answer); burst != 0 && answer.Shortfall > 0 && len(answer.Requests) > 0 {
			return Relief{r, answer}
		}
	}
	return Relief{}
}

// Run evicts pods until the shortfall is covered, and reports whether any is leaving. So do evict and
// remove for one pod. remove ignores budgets, and gets only reclaimed pods that evict has left.
func (r Relief) Run(evict, remove func(Victim) bool) (anyLeaving bool) {
	left := r.answer.Shortfall
	walk := func(requests []Request, attempt func(Victim) bool) (staying []Request) {
		for _, request := range requests {
			switch victim := r.round.victim(r.answer, request); {
			case left <= 0:
				return nil
			case attempt(victim):
				left, anyLeaving = left-request.Frees, true
			case victim.Pod.Reclaimed:
				staying = append(staying, request)
			}
		}
		return staying
	}
	if staying := walk(r.answer.Requests, evict); r.answer.OverridesBudgets {
		walk(staying, remove)
	}
	return anyLeaving
}
