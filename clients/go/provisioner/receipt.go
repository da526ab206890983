package provisioner

import (
	"math"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"snug.scheduler/go/api/snugv1"
)

const (
	// LaunchLabel marks what the provisioner has launched. Its value is the launch's number.
	LaunchLabel = "snug.scheduler/launch"

	offeringAnnotation = "snug.scheduler/offering"
	priceAnnotation    = "snug.scheduler/price-per-hour"
	podsAnnotation     = "snug.scheduler/launched-for"
)

// Offering is one way to buy a machine.
type Offering struct {
	InstanceType, Zone, CapacityType string
}

// Receipt is what a machine says about its own launch, so that the provisioner need remember none.
type Receipt struct {
	Name     string
	Number   uint64
	Offering Offering
	// Price is per hour, and nil when unknown.
	Price *float64
	// Pods are the UIDs of those it was launched for.
	Pods []string
}

func newReceipt(number uint64, node *snugv1.NewNode) Receipt {
	receipt := Receipt{
		Name:     "snug-" + strconv.FormatUint(number, 10),
		Number:   number,
		Offering: Offering{node.InstanceType, node.Zone, node.CapacityType},
	}
	if node.Price != nil {
		receipt.Price = &node.Price.PerHour
	}
	for _, placement := range node.Placements {
		if !slices.Contains(receipt.Pods, placement.Uid) {
			receipt.Pods = append(receipt.Pods, placement.Uid)
		}
	}
	return receipt
}

func (r Receipt) metadata() (labels, annotations map[string]string) {
	annotations = map[string]string{
		offeringAnnotation: r.Offering.InstanceType + "," + r.Offering.Zone + "," + r.Offering.CapacityType,
		podsAnnotation:     strings.Join(r.Pods, ","),
	}
	if r.Price != nil {
		annotations[priceAnnotation] = strconv.FormatFloat(*r.Price, 'f', -1, 64)
	}
	return map[string]string{LaunchLabel: strconv.FormatUint(r.Number, 10)}, annotations
}

// ReadReceipt reads an object that was given an Order's labels and annotations. A price that makes
// no sense is unknown.
func ReadReceipt(object metav1.Object) Receipt {
	annotations := object.GetAnnotations()
	receipt := Receipt{
		Name: object.GetName(),
		Pods: strings.FieldsFunc(annotations[podsAnnotation], func(r rune) bool { return r == ',' }),
	}
	// The name, unlike the label, cannot be edited.
	if number, err := strconv.ParseUint(strings.TrimPrefix(receipt.Name, "snug-"), 10, 63); err == nil {
		receipt.Number = number
	}
	if parts := strings.Split(annotations[offeringAnnotation], ","); len(parts) == 3 {
		receipt.Offering = Offering{parts[0], parts[1], parts[2]}
	}
	price, err := strconv.ParseFloat(strings.TrimSpace(annotations[priceAnnotation]), 64)
	if err == nil && price >= 0 && !math.IsInf(price, 0) {
		receipt.Price = &price
	}
	return receipt
}
