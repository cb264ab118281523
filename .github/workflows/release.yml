# On a tag such as v1.2.3: tests, publishes the image, and moves v1 to a commit that pulls that image.
name: release

on:
  push:
    tags: ["v1.[0-9]+.[0-9]+"]

permissions: {}

concurrency:
  group: release

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: grep -qxF "version = \"${GITHUB_REF_NAME#v}\"" pyproject.toml
      - run: scripts/test

  publish:
    needs: test
    runs-on: ubuntu-latest
    timeout-minutes: 40
    permissions:
      contents: write # to move v1
      packages: write # to publish the image
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Publish the image
        run: |
          image="ghcr.io/${GITHUB_REPOSITORY,,}:$GITHUB_REF_NAME"
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          sudo apt-get update && sudo apt-get install -y qemu-user-static
          docker buildx create --use
          docker buildx build --platform linux/amd64,linux/arm64 --build-arg BYTECODE=--compile \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --tag "$image" --push --metadata-file "$RUNNER_TEMP/image.json" .
          pinned="${image%:*}@$(jq -r '."containerimage.digest"' "$RUNNER_TEMP/image.json")"
          # A runner pulls an action's image without logging in, and a new package is private.
          docker logout ghcr.io
          if ! docker pull "$pinned"; then
            echo "::error::Make the package public in its settings, and run this job again."
            exit 1
          fi
          sed -i "s|image: Dockerfile|image: docker://$pinned|" action.yml
      - name: Move v1
        run: |
          gh auth setup-git
          git -c user.name='github-actions[bot]' -c user.email='github-actions[bot]@users.noreply.github.com' \
            commit --all --message "Use the image of $GITHUB_REF_NAME"
          git push --force origin HEAD:refs/tags/v1
