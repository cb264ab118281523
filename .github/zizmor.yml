rules:
  unpinned-uses:
    config:
      # The examples name GitHub's own actions and this one by major version, so that they stay readable.
      policies:
        actions/*: ref-pin
        org/evalgate/*: ref-pin
