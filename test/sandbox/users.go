package sandbox

import (
	"cmp"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

const serviceAccountPrefix = "system:serviceaccount:"

// Allow builds an RBAC rule from comma-separated lists: Allow("get,list", "apps", "deployments").
func Allow(verbs, groups, resources string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{
		Verbs:     strings.Split(verbs, ","),
		APIGroups: strings.Split(groups, ","),
		Resources: strings.Split(resources, ","),
	}
}

// NewUser makes a service account that has these rules in all namespaces. Unlike an administrator, it is subject to
// the server's flow control, and can be revoked. It lives in kube-system, or in the test's part of the shared hub.
func (c *Cluster) NewUser(rules ...rbacv1.PolicyRule) Access {
	c.t.Helper()
	ctx, namespace := c.ctx(), metav1.NamespaceSystem
	if c.shared {
		namespace = c.Namespace
	}
	account, err := c.Client.CoreV1().ServiceAccounts(namespace).Create(ctx,
		&corev1.ServiceAccount{GenerateName: c.User + "-"}, metav1.CreateOptions{})
	Must(c.t, err)
	named := metav1.ObjectMeta{Name: account.Name}
	_, err = c.Client.RbacV1().ClusterRoles().Create(ctx, &rbacv1.ClusterRole{ObjectMeta: named, Rules: rules}, metav1.CreateOptions{})
	Must(c.t, err)
	_, err = c.Client.RbacV1().ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: named,
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: account.Name},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: account.Name}},
	}, metav1.CreateOptions{})
	Must(c.t, err)

	user := c.ServiceAccount(namespace, account.Name)
	if len(rules) > 0 {
		c.awaitRule(user, rules[0])
	}
	return user
}

// ServiceAccount returns access with a new token of an existing service account.
func (c *Cluster) ServiceAccount(namespace, name string) Access {
	c.t.Helper()
	day := int64(24 * 60 * 60)
	token, err := c.Client.CoreV1().ServiceAccounts(namespace).CreateToken(c.ctx(), name,
		&authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: &day}}, metav1.CreateOptions{})
	Must(c.t, err)
	access := c.Access
	access.User, access.Token = serviceAccountPrefix+namespace+":"+name, token.Status.Token
	return access
}

// Revoke deletes a user's service account and waits until the server refuses its token. That takes up to ten seconds
// if the token was just used, as the server caches it. Watches that are open stay open.
func (c *Cluster) Revoke(user Access) {
	c.t.Helper()
	c.Delete("serviceaccounts", strings.Replace(strings.TrimPrefix(user.User, serviceAccountPrefix), ":", "/", 1))
	user.URL = c.URL
	config := user.RESTConfig()
	config.UserAgent = helperUser
	client, err := kubernetes.NewForConfig(config)
	Must(c.t, err)
	Eventually(c.t, "the token is refused", func() bool {
		_, err := client.Discovery().ServerVersion()
		return apierrors.IsUnauthorized(err)
	})
}

// awaitRule waits until the authorizer's cache has caught up.
func (c *Cluster) awaitRule(user Access, rule rbacv1.PolicyRule) {
	c.t.Helper()
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: user.User}}
	if len(rule.NonResourceURLs) > 0 {
		review.Spec.NonResourceAttributes = &authorizationv1.NonResourceAttributes{Verb: rule.Verbs[0], Path: rule.NonResourceURLs[0]}
	} else {
		review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
			Verb: rule.Verbs[0], Group: rule.APIGroups[0], Resource: rule.Resources[0], Name: cmp.Or(rule.ResourceNames...),
		}
	}
	Eventually(c.t, user.User+" is authorized", func() bool {
		answer, err := c.Client.AuthorizationV1().SubjectAccessReviews().Create(c.ctx(), review, metav1.CreateOptions{})
		Must(c.t, err)
		return answer.Status.Allowed
	})
}
