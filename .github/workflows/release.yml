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
    timeout-minutes: 20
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
          docker build --build-arg BYTECODE=--compile \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" --tag "$image" .
          docker push "$image"
          digest=$(docker inspect --format '{{index .RepoDigests 0}}' "$image")
          sed -i "s|image: Dockerfile|image: docker://$digest|" action.yml
      - name: Move v1
        run: |
          gh auth setup-git
          git -c user.name='github-actions[bot]' -c user.email='github-actions[bot]@users.noreply.github.com' \
            commit --all --message "Use the image of $GITHUB_REF_NAME"
          git push --force origin HEAD:refs/tags/v1
