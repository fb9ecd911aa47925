"""The two ways to run a program under the cache model: rebuilt, or emulated."""
