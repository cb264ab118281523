# For .gitlab-ci.yml. It evaluates the merge request's base too, and so needs no stored baseline.
evalgate:
  image: python:3.13
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  interruptible: true
  cache:
    key: evalgate-$CI_MERGE_REQUEST_IID
    paths: [.evalgate]
    when: always
  script:
    - python -m pip install "git+https://github.com/org/evalgate@v1"
    - evalgate run --base "${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}"
  artifacts:
    when: always
    paths: [evalgate-out]
    reports:
      junit: evalgate-out/*/junit.xml
