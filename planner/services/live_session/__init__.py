"""The use case of running sessions trial by trial: with trays, with a kit, or with a shared rack.

`service.LiveSessionService` is the interface, and `views` has the values that it returns.
"""
