"""Merges a pull request as someone without special rights would.

GitHub lets an administrator's merge pass over the branch's rules unasked, and has no way to
decline that. So the rules are looked at here first.
"""

from urllib.parse import quote

from refinery._forge.github.api import Api, Json, in_repository
from refinery._forge.github.errors import GitHubError
from refinery._forge.interface import ForgeError, Trouble

# UNSTABLE means that a check which the rules do not require has not passed.
_ALLOWED = ("CLEAN", "HAS_HOOKS", "UNSTABLE")
_NOT_NOW = (405, 409)
_STANDING = in_repository(
    """merge: mergeCommitAllowed squash: squashMergeAllowed rebase: rebaseMergeAllowed
    pullRequest(number: $number) {
      id state isDraft headRefOid baseRefName mergeStateStatus reviewDecision
      canBeRebased isMergeQueueEnabled isInMergeQueue
      baseRef {
        refUpdateRule { requiresLinearHistory }
        branchProtectionRule { requiresLinearHistory }
      }
    }""",
    "$number: Int!",
)
_ENQUEUE = """mutation($id: ID!, $head: GitObjectID!) {
  enqueuePullRequest(input: {pullRequestId: $id, expectedHeadOid: $head}) { clientMutationId }
}"""


def merge(api: Api, number: int, head_commit: str, strategy: str) -> bool:
    repository = api.repository(_STANDING, ["branchProtectionRule"], number=number)
    pull = repository["pullRequest"]
    if pull["state"] != "OPEN" or pull["headRefOid"] != head_commit:
        return bool(pull["state"] == "MERGED" and pull["headRefOid"] == head_commit)
    if pull["isInMergeQueue"] or not _rules_are_met(pull):
        return False
    if pull["isMergeQueueEnabled"]:
        api.graphql(_ENQUEUE, id=pull["id"], head=head_commit)
        return False
    methods = _methods(api, repository)
    if not methods:
        raise ForgeError(
            Trouble.REFUSED,
            f"cannot merge #{number}: the repository's rules leave no way to merge it",
            "Allow squash merging there, or merge it by hand.",
        )
    method = strategy if strategy in methods else methods[0]
    try:
        reply = api.send("PUT", f"pulls/{number}/merge", sha=head_commit, merge_method=method)
    except GitHubError as error:
        if error.http_status not in _NOT_NOW:
            raise
        return False
    return bool(reply["merged"])


def _rules_are_met(pull: Json) -> bool:
    is_reviewed = pull["reviewDecision"] in (None, "APPROVED")
    return is_reviewed and not pull["isDraft"] and pull["mergeStateStatus"] in _ALLOWED


def _methods(api: Api, repository: Json) -> list[str]:
    pull = repository["pullRequest"]
    methods = {method for method in ("merge", "squash", "rebase") if repository[method]}
    if not pull["canBeRebased"]:
        methods.discard("rebase")
    if any(rule and rule["requiresLinearHistory"] for rule in (pull["baseRef"] or {}).values()):
        methods.discard("merge")
    for rule in _rulesets(api, pull["baseRefName"]):
        if rule["type"] == "required_linear_history":
            methods.discard("merge")
        methods &= set(rule.get("parameters", {}).get("allowed_merge_methods", methods))
    return [method for method in ("merge", "squash", "rebase") if method in methods]


def _rulesets(api: Api, branch: str) -> list[Json]:
    try:
        return api.get_all(f"rules/branches/{quote(branch, safe='')}")
    except ForgeError as error:
        if error.trouble in (Trouble.RIGHTS, Trouble.MISSING):  # Not every plan has them.
            return []
        raise
