package api

import (
	"fmt"
	"net/http"
	"time"
)

const (
	// A clock further off than noticeableSkew may be why a signature failed:
	// AWS allows 5 minutes for one in a header.
	noticeableSkew = 4 * time.Minute
	// Past maxSkew no token made on this machine is accepted, so signing for
	// AWS's time would only hide the cause behind a bare "Unauthorized".
	maxSkew = 15 * time.Minute
)

// followClock returns how far a reply's Date is ahead of our clock, and has
// later requests signed for that time. Every reply replaces what the last one
// taught, so an offset does not outlast the fault in our clock.
func (c *Client) followClock(reply http.Header) (skew time.Duration) {
	date, err := http.ParseTime(reply.Get("Date"))
	if err != nil {
		return 0
	}
	skew = time.Until(date)
	if skew.Abs() < maxSkew {
		c.offset.Store(int64(skew))
	} else {
		c.offset.Store(0)
	}
	return skew
}

// signedAtWrongTime reports whether the time in the signature explains the refusal.
func (e *Error) signedAtWrongTime() bool {
	switch e.Code {
	case "RequestExpired", "SignatureDoesNotMatch", "AuthFailure", "RequestTimeTooSkewed", "InvalidSignatureException":
		return (e.Skew - e.signedOffset).Abs() > noticeableSkew
	}
	return false
}

func clockAdvice(skew time.Duration) string {
	side := "behind"
	if skew < 0 {
		side = "ahead of"
	}
	minutes := skew.Abs().Round(time.Minute) / time.Minute
	return fmt.Sprintf("this machine's clock is %d minutes %s AWS's; set the clock right", minutes, side)
}
