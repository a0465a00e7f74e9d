package job

import "sync/atomic"

// chargeStep is the unit in which a job is charged, so most never are.
const chargeStep = 1 << 20

// An Account counts one kind of memory that a job holds.
type Account struct {
	job   *Job
	bytes atomic.Int64
}

// NewAccount returns an empty account.
func (j *Job) NewAccount() *Account { return &Account{job: j} }

// Load returns the total.
func (a *Account) Load() int64 { return a.bytes.Load() }

// Add returns the new total. It ends the job if its Charge refuses the growth.
func (a *Account) Add(bytes int64) int64 {
	if a.job.Charge != nil {
		a.job.hold(bytes)
	}
	return a.bytes.Add(bytes)
}

func (j *Job) hold(bytes int64) {
	held := j.held.Add(bytes)
	steps := held/chargeStep - (held-bytes)/chargeStep
	if steps == 0 {
		return
	}
	if err := j.Charge(steps * chargeStep); err != nil {
		j.Exceed("%v", err)
	}
}
