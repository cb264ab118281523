rules:
  unpinned-uses:
    config:
      # The examples name GitHub's and the clouds' own actions and this one by major version, so that they stay readable.
      policies:
        actions/*: ref-pin
        org/evalgate/*: ref-pin
        aws-actions/*: ref-pin
        azure/*: ref-pin
        google-github-actions/*: ref-pin
