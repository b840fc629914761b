// Package pdb works out how many disruptions PodDisruptionBudgets allow. Their status
// lags behind evictions, so a Ledger charges each victim until status shows it.
package pdb

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
)

// Key names a PodDisruptionBudget.
type Key = types.NamespacedName

// A Ledger holds the budgets and their open charges. It is not safe for concurrent use.
type Ledger struct {
	relaxed func(Key)

	accounts map[Key]*account
	// Both are memos, nil when out of date.
	view      *View
	selectors *Selectors
}

// NewLedger returns an empty ledger. It calls relaxed whenever a budget
// allows more disruptions, changes its spec or is deleted.
func NewLedger(relaxed func(Key)) *Ledger {
	return &Ledger{relaxed: relaxed, accounts: map[Key]*account{}}
}

// Set adds a budget or takes in its next version.
func (l *Ledger) Set(pdb *policyv1.PodDisruptionBudget) {
	key := Key{Namespace: pdb.Namespace, Name: pdb.Name}
	l.change(key, func(a *account) {
		if a == nil || a.pdb.UID != pdb.UID {
			l.accounts[key] = &account{pdb: pdb, selector: selectorOf(pdb)}
			l.selectors = nil
			return
		}
		if !equality.Semantic.DeepEqual(a.pdb.Spec.Selector, pdb.Spec.Selector) {
			a.selector = selectorOf(pdb)
			l.selectors = nil
		}
		a.update(pdb)
	})
}

// Delete forgets a budget and its charges.
func (l *Ledger) Delete(key Key) {
	l.change(key, func(*account) {
		delete(l.accounts, key)
		l.selectors = nil
	})
}

// change runs edit, whose account is nil if there is no such budget.
func (l *Ledger) change(key Key, edit func(*account)) {
	before := l.accounts[key].balance()
	edit(l.accounts[key])
	after := l.accounts[key].balance()
	l.view = nil

	if after.relaxedSince(before) {
		l.relaxed(key)
	}
}

// View returns the budgets as they stand.
func (l *Ledger) View() *View {
	if l.selectors == nil {
		l.selectors = newSelectors(l.accounts)
	}
	if l.view == nil {
		l.view = &View{Selectors: l.selectors, balances: make(map[Key]balance, len(l.accounts))}
		for key, a := range l.accounts {
			l.view.balances[key] = a.balance()
		}
	}
	return l.view
}

// A Charge is one victim's unit of each of its budgets.
type Charge struct {
	ledger  *Ledger
	pod     string
	budgets []Key
	sent    bool
}

// Charge takes a unit from each of the budgets, room or not, until their
// status reflects the pod's eviction or the charge is closed.
func (l *Ledger) Charge(pod *v1.Pod, budgets []Key) *Charge {
	c := &Charge{ledger: l, pod: pod.Name, budgets: budgets}
	c.editAccounts(func(a *account) { a.charges = append(a.charges, c) })
	return c
}

// Sending must precede the API call, since status can change before it returns.
func (c *Charge) Sending() { c.sent = true }

// Close gives back whatever status has not reflected yet.
func (c *Charge) Close() {
	c.editAccounts(func(a *account) {
		a.charges = slices.DeleteFunc(a.charges, func(other *Charge) bool { return other == c })
	})
}

func (c *Charge) editAccounts(edit func(*account)) {
	for _, key := range c.budgets {
		c.ledger.change(key, func(a *account) {
			if a != nil {
				edit(a)
			}
		})
	}
}
