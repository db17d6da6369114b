package server

import (
	"maps"
	"net/http"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/buildinfo"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/metrics"
	"github.com/awsiamauthenticator/aws-iam-authenticator/mapper"
	"github.com/awsiamauthenticator/aws-iam-authenticator/token"
)

const metricPrefix = "aws_iam_authenticator_"

// Callers can invent regions. A region gets a label of its own while fewer than
// this many have one, and counts as "other" after that. The better the evidence
// that it is real, the more room there is, so junk cannot crowd it out.
const (
	maxSilentRegions    = 16
	maxAnsweringRegions = 64
	maxVouchingRegions  = 128
)

type stats struct {
	reviews, reloads map[string]*metrics.Histogram // by result and by type; never changed
	evictions        atomic.Uint64

	mu       sync.Mutex
	regions  map[string]*regionStats
	failures map[string]uint64 // by backend, also once it has left the chain
}

type regionStats struct {
	responses           map[int]uint64 // by HTTP status
	failures, throttled uint64
}

func newStats(ownRegion string) *stats {
	s := &stats{
		reviews:  map[string]*metrics.Histogram{},
		reloads:  map[string]*metrics.Histogram{},
		regions:  map[string]*regionStats{},
		failures: map[string]uint64{},
	}
	for _, result := range []string{resultSuccess, resultMalformed, resultInvalid, resultSTSError, resultThrottled, resultUnknownUser, resultUnavailable} {
		s.reviews[result] = metrics.NewHistogram(.005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10)
	}
	for _, kind := range []string{"dynamic_file", "dynamic_backend_mode"} {
		s.reloads[kind] = metrics.NewHistogram(1, 3, 5, 10, 15, 20, 30, 60)
	}
	for _, region := range []string{"other", "global", ownRegion} {
		s.regions[region] = &regionStats{responses: map[int]uint64{}}
	}
	return s
}

func (s *stats) observeReload(kind string, lag time.Duration) {
	s.reloads[kind].Observe(max(lag, 0).Seconds()) // the writer's clock may be ahead
}

func (s *stats) countAttempt(a token.Attempt) {
	room := maxAnsweringRegions
	switch a.Status {
	case 0:
		room = maxSilentRegions
	case http.StatusOK:
		room = maxVouchingRegions
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.regions[a.Region]
	if r == nil && len(s.regions) < room {
		r = &regionStats{responses: map[int]uint64{}}
		s.regions[strings.Clone(a.Region)] = r
	} else if r == nil {
		r = s.regions["other"]
	}
	if a.Status == 0 {
		r.failures++
	} else {
		r.responses[a.Status]++
	}
	if a.Throttled {
		r.throttled++
	}
}

func (s *Server) serveMetrics(w http.ResponseWriter) {
	var p metrics.Page
	histograms := func(name, label, help string, all map[string]*metrics.Histogram) {
		p.Family(metricPrefix+name, "histogram", help)
		for _, value := range slices.Sorted(maps.Keys(all)) {
			p.Histogram(all[value], label, value)
		}
	}
	histograms("authenticate_latency_seconds", "result", "Time taken by reviews.", s.stats.reviews)
	histograms("dynamic_e2e_latency_seconds", "type", "Time from a file's LastUpdatedDateTime until it took effect.", s.stats.reloads)
	s.stats.writeSTS(&p)
	s.stats.writeBackends(&p, s.mapper.Status())
	p.Single(metricPrefix+"ec2_describe_instances_calls_total", "counter", "DescribeInstances requests sent.", float64(s.ec2.Calls()))
	p.Single(metricPrefix+"reviews_in_flight", "gauge", "Reviews being checked or mapped.", float64(len(s.places)))
	p.Single(metricPrefix+"connections_evicted_total", "counter", "Client connections closed to make room.", float64(s.stats.evictions.Load()))
	p.Family(metricPrefix+"build_info", "gauge", "The build, in labels.")
	p.Sample(1, "commit", buildinfo.Commit, "goversion", runtime.Version(), "version", buildinfo.Version)
	p.Process()
	w.Header().Set("Content-Type", metrics.ContentType)
	w.Write(p.Bytes())
}

func (s *stats) writeSTS(p *metrics.Page) {
	s.mu.Lock()
	defer s.mu.Unlock()
	regions := slices.Sorted(maps.Keys(s.regions))
	p.Family(metricPrefix+"sts_responses_total", "counter", "Replies from STS.")
	for _, region := range regions {
		responses := s.regions[region].responses
		for _, status := range slices.Sorted(maps.Keys(responses)) {
			p.Sample(float64(responses[status]), "ResponseCode", strconv.Itoa(status), "StsRegion", region)
		}
	}
	byRegion := func(name, help string, count func(*regionStats) uint64) {
		p.Family(metricPrefix+name, "counter", help)
		for _, region := range regions {
			if n := count(s.regions[region]); n > 0 {
				p.Sample(float64(n), "StsRegion", region)
			}
		}
	}
	byRegion("sts_connection_failures_total", "Requests to STS that got no whole reply.", func(r *regionStats) uint64 { return r.failures })
	byRegion("sts_throttling_total", "Requests that STS throttled.", func(r *regionStats) uint64 { return r.throttled })
}

func (s *stats) writeBackends(p *metrics.Page, chain []mapper.Status) {
	s.mu.Lock()
	defer s.mu.Unlock()
	dynamic := false
	for _, b := range chain {
		s.failures[b.Backend] = max(s.failures[b.Backend], b.Failures)
		dynamic = dynamic || b.Backend == mapper.DynamicFile
	}
	p.Single(metricPrefix+"configmap_watch_failures_total", "counter", "Failed lists, watches and loads of aws-auth.", float64(s.failures[mapper.EKSConfigMap]))
	p.Single(metricPrefix+"dynamicfile_failures_total", "counter", "Failed loads of the dynamic file.", float64(s.failures[mapper.DynamicFile]))
	p.Single(metricPrefix+"dynamic_file_enabled", "gauge", "Whether DynamicFile is in the chain.", oneIf(dynamic))
	p.Single(metricPrefix+"dynamic_file_only", "gauge", "Whether DynamicFile is the whole chain.", oneIf(dynamic && len(chain) == 1))

	byBackend := func(name, kind, help string, value func(mapper.Status) float64) {
		p.Family(metricPrefix+name, kind, help)
		for _, b := range chain {
			p.Sample(value(b), "backend", b.Backend)
		}
	}
	byBackend("backend_rules", "gauge", "Rules in force.", func(b mapper.Status) float64 { return float64(b.Rules) })
	byBackend("backend_problems", "gauge", "Errors and warnings in the source as it is now.", func(b mapper.Status) float64 { return float64(b.Problems) })
	byBackend("backend_failures_total", "counter", "Failed loads, lists and watches.", func(b mapper.Status) float64 { return float64(b.Failures) })
	byBackend("backend_last_load_timestamp_seconds", "gauge", "When the rules in force were loaded, in Unix time; 0 if never.",
		func(b mapper.Status) float64 { return float64(max(b.LoadedAt.Unix(), 0)) })
}

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
