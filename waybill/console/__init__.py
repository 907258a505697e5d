"""The web app for people who post, review, moderate and operate. docs/console.md is its manual."""
