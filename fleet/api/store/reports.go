package store

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/fleetsweep/fleetsweep/fleet/api/v1"
	"github.com/fleetsweep/fleetsweep/fleet/report"
)

const (
	// MaxBytes bounds a Sweep's compressed reports together, to protect etcd.
	MaxBytes = 64 << 20
	// partBytes keeps a part, in base64, well below etcd's limit for one object.
	partBytes = 512 << 10

	reportLabel = "fleetsweep.io/report"
	runLabel    = "fleetsweep.io/run-number"
	// bytesAnnotation has the size of all parts together.
	bytesAnnotation = "fleetsweep.io/bytes"
)

var (
	// ErrTooLarge says that a report is larger than MaxBytes.
	ErrTooLarge = fmt.Errorf("compressed, it is larger than %d MiB: split the Sweep", MaxBytes>>20)
	// ErrRemoved says that a report was removed after it had been listed.
	ErrRemoved = errors.New("the report has just been removed")
)

// Report describes a stored report.
type Report struct {
	// Name is that of its file.
	Name string
	Run  int64

	sweep client.ObjectKey
	bytes int
	// parts are the names of its objects.
	parts []string
}

func (r *Report) isWhole(parts int) bool { return parts == (r.bytes+partBytes-1)/partBytes }

// ListReports returns the Sweep's stored reports, oldest first. It leaves out one that is still being written.
func ListReports(ctx context.Context, c client.Reader, sweep *v1.Sweep) ([]*Report, error) {
	reports, err := listReports(ctx, c, sweep)
	return slices.DeleteFunc(reports, func(r *Report) bool { return !r.isWhole(len(r.parts)) }), err
}

func listReports(ctx context.Context, c client.Reader, sweep *v1.Sweep) ([]*Report, error) {
	key := client.ObjectKeyFromObject(sweep)
	parts, err := listMetadata(ctx, c, v1.ReportKind, key)
	if err != nil {
		return nil, err
	}
	reports := map[string]*Report{}
	for _, part := range parts {
		if !metav1.IsControlledBy(&part, sweep) {
			continue // It is of an earlier Sweep of this name, and the garbage collector removes it.
		}
		name := part.Labels[reportLabel]
		if reports[name] == nil {
			// A value that was edited reads as 0, and the report then counts as incomplete or as the oldest.
			run, _ := strconv.ParseInt(part.Labels[runLabel], 10, 64)
			size, _ := strconv.Atoi(part.Annotations[bytesAnnotation])
			reports[name] = &Report{Name: name, Run: run, sweep: key, bytes: size}
		}
		reports[name].parts = append(reports[name].parts, part.Name)
	}
	return slices.SortedFunc(maps.Values(reports), func(a, b *Report) int {
		return cmp.Or(cmp.Compare(a.Run, b.Run), strings.Compare(a.Name, b.Name))
	}), nil
}

// Read fetches the report.
func (r *Report) Read(ctx context.Context, c client.Reader) (*report.Report, error) {
	var parts v1.SweepReportList
	selector := client.MatchingLabels{sweepKey: labelValue(r.sweep.Name), reportLabel: r.Name}
	if err := c.List(ctx, &parts, client.InNamespace(r.sweep.Namespace), selector); err != nil {
		return nil, err
	}
	if !r.isWhole(len(parts.Items)) {
		return nil, ErrRemoved
	}
	slices.SortFunc(parts.Items, func(a, b v1.SweepReport) int { return cmp.Compare(a.Part, b.Part) })
	var readers []io.Reader
	for _, part := range parts.Items {
		readers = append(readers, bytes.NewReader(part.Data))
	}
	text, err := gzip.NewReader(io.MultiReader(readers...))
	if err != nil {
		return nil, err
	}
	return report.Read(text)
}

// PublishReport stores the report that encode writes, unless it is there already. It then removes the oldest reports
// that are beyond the Sweep's history or MaxBytes. The name must be valid as a label's value.
func PublishReport(ctx context.Context, c client.Client, sweep *v1.Sweep, name string, run int64, encode func(io.Writer) error) error {
	stored, err := listReports(ctx, c, sweep)
	if err != nil {
		return err
	}
	latest := &Report{Name: name, Run: run}
	if at := slices.IndexFunc(stored, func(r *Report) bool { return r.Name == name && r.isWhole(len(r.parts)) }); at >= 0 {
		latest = stored[at]
	} else {
		// An incomplete copy goes first, because this one may be compressed differently.
		if err := deleteReports(ctx, c, stored, func(r *Report) bool { return r.Name == name }); err != nil {
			return err
		}
		if err := latest.write(ctx, c, sweep, encode); err != nil {
			return err
		}
	}
	count, size := int32(1), latest.bytes
	return deleteReports(ctx, c, stored, func(r *Report) bool {
		if r.Name == name {
			return false
		}
		if !r.isWhole(len(r.parts)) {
			return true
		}
		count, size = count+1, size+r.bytes
		return count > sweep.Spec.History || size > MaxBytes
	})
}

func (r *Report) write(ctx context.Context, c client.Writer, sweep *v1.Sweep, encode func(io.Writer) error) error {
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	if err := errors.Join(encode(writer), writer.Close()); err != nil {
		return err
	}
	if r.bytes = compressed.Len(); r.bytes > MaxBytes {
		return ErrTooLarge
	}
	for part := int32(0); compressed.Len() > 0; part++ {
		err := c.Create(ctx, &v1.SweepReport{Part: part, Data: compressed.Next(partBytes),
			Namespace:   sweep.Namespace,
			Name:        fmt.Sprintf("%s-%d-%.8s-%d", labelValue(sweep.Name), r.Run, hash(string(sweep.UID), r.Name), part),
			Labels:      map[string]string{sweepKey: labelValue(sweep.Name), reportLabel: r.Name, runLabel: strconv.FormatInt(r.Run, 10)},
			Annotations: map[string]string{bytesAnnotation: strconv.Itoa(r.bytes)},
			OwnerReferences: []metav1.OwnerReference{
				{APIVersion: v1.GroupVersion.String(), Kind: v1.Kind, Name: sweep.Name, UID: sweep.UID, Controller: new(true)},
			}})
		if err != nil {
			return err
		}
	}
	return nil
}

// deleteReports asks about each report, newest first, and deletes those that are unwanted.
func deleteReports(ctx context.Context, c client.Writer, reports []*Report, unwanted func(*Report) bool) error {
	for _, r := range slices.Backward(reports) {
		if !unwanted(r) {
			continue
		}
		for _, name := range r.parts {
			part := &v1.SweepReport{Namespace: r.sweep.Namespace, Name: name}
			if err := c.Delete(ctx, part); client.IgnoreNotFound(err) != nil {
				return err
			}
		}
	}
	return nil
}
