package main

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// mistyped is an app whose owner got the year of its expiry wrong.
const mistyped = `
{apiVersion: v1, kind: Secret, metadata: {namespace: shop, name: db-password, labels: {fleetsweep.io/expires: "2020-12-31"}}, stringData: {password: demo}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: prices, labels: {fleetsweep.io/expires: "2020-12-31"}}, data: {tea: "3"}}
`

// verifyUndo checks that the app was deleted, and is back.
func verifyUndo(t sandbox.T, member *sandbox.Cluster) {
	deleted := len(member.Audit().Of("delete", "").Succeeded())
	secret, err := member.Client.CoreV1().Secrets("shop").Get(t.Context(), "db-password", metav1.GetOptions{})
	sandbox.Must(t, err)
	if deleted != 2 || string(secret.Data["password"]) != "demo" || !member.Alive("configmaps", "shop/prices") {
		t.Fatalf("trial-2 should have had 2 objects deleted, and have both back")
	}
	fmt.Println("On trial-2, the Secret and the ConfigMap were deleted, and are back with their data.")
}
