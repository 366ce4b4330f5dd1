"""Builds an email and hands it to the SMTP server."""

import smtplib
import ssl
from base64 import b64encode
from collections.abc import Collection, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, field
from email import policy
from email.headerregistry import Address
from email.message import EmailMessage
from email.utils import formatdate, make_msgid

from monitor.config.channels import SMTP_PORTS, Smtp, split_mailbox
from monitor.delivery.message import Wording
from monitor.delivery.transport import Failure, call
from monitor.formatting import plain, shorten
from monitor.redaction import keep_secret

SECONDS = 30.0
# A slow line is allowed this many bytes a second on top.
_SLOWEST = 100_000

Refusals = dict[str, tuple[int, bytes]]


@dataclass(frozen=True)
class Mail:
    wording: Wording
    thread: str | None = None
    """Mails that share this are shown together."""
    images: Mapping[str, bytes] = field(default_factory=dict)
    """PNGs by their Content-ID."""
    files: Mapping[str, tuple[str, bytes]] = field(default_factory=dict)
    """Attachments by name: the media type and the content."""


def send_mail(smtp: Smtp, to: list[str], mail: Mail, reached: Collection[str] = ()) -> None:
    """Send to those who are not yet `reached`. If any is refused, the Failure says who has it by now."""
    addresses = dict.fromkeys(split_mailbox(mailbox)[1] for mailbox in to)
    owed = [address for address in addresses if address not in reached]
    if not owed:
        return
    content = _compose(smtp, to, mail).as_bytes()
    seconds = SECONDS + len(content) // _SLOWEST

    def work() -> None:
        if refusals := _hand_over(smtp, owed, content, seconds + 1):
            have_it = [*reached, *(address for address in owed if address not in refusals)]
            raise Failure(
                "; ".join(f"{address} was refused: {_reply(*why)}" for address, why in refusals.items()),
                answered=True,
                refused=True,
                # A server that takes mail for nobody is likely set up wrongly, and may be mended.
                final=bool(have_it) and all(code >= 500 for code, _ in refusals.values()),
                reached=have_it,
            )

    call(work, seconds)


def _compose(smtp: Smtp, to: list[str], mail: Mail) -> EmailMessage:
    message = EmailMessage(policy.SMTP.clone(cte_type="7bit"))
    sender = _address(smtp.sender)
    # The library would decode "=?...?=" in users' text, line breaks and all.
    message["Subject"] = shorten(plain(mail.wording.subject), 250).replace("=?", "= ?")
    message["From"], message["To"] = sender, [_address(mailbox) for mailbox in to]
    message["Date"], message["Message-ID"] = formatdate(usegmt=True), make_msgid(domain=sender.domain)
    message["Auto-Submitted"] = "auto-generated"
    if mail.thread:
        message["References"] = f"<{mail.thread}@{sender.domain}>"
    message.set_content(plain(mail.wording.text))
    html = EmailMessage(message.policy)
    html.set_content(mail.wording.html, subtype="html")
    for name, png in mail.images.items():
        # A picture that the HTML does not show would appear as a stray attachment.
        if name in mail.wording.html:
            html.add_related(png, "image", "png", cid=f"<{name}>", disposition="inline")
    message.make_alternative()
    message.attach(html)
    for name, (media_type, content) in mail.files.items():
        charset = {"charset": "utf-8"} if media_type.startswith("text/") else None
        message.add_attachment(content, *media_type.split("/"), filename=name, params=charset)
    return message


def _address(mailbox: str) -> Address:
    name, address = split_mailbox(mailbox)
    return Address(name, *address.split("@"))


def _hand_over(smtp: Smtp, to: list[str], content: bytes, timeout: float) -> Refusals:
    port = smtp.port or SMTP_PORTS[smtp.security]
    place = f"{smtp.host}:{port}"
    try:
        with closing(_connect(smtp, port, timeout)) as server:
            if smtp.security == "starttls":
                server.starttls(context=_trust(smtp))
            if smtp.username and smtp.password:
                _log_in(server, smtp.username, smtp.password.get_secret_value())
            refusals = server.sendmail(split_mailbox(smtp.sender)[1], to, content)
            # The mail is accepted, so nothing that happens to the goodbye may count against it.
            with suppress(OSError):
                server.putcmd("quit")
            return refusals
    except smtplib.SMTPRecipientsRefused as error:
        # Nothing was sent, even to a recipient who was accepted before the server hung up.
        return dict.fromkeys(to, (421, b"the server hung up")) | error.recipients
    except smtplib.SMTPResponseException as error:
        advice = ". Check `username` and `password`" if error.smtp_code in (530, 535) else ""
        raise Failure(
            f"{place} answered {_reply(error.smtp_code, error.smtp_error)}{advice}",
            answered=True,
            refused=isinstance(error, smtplib.SMTPDataError) and error.smtp_code >= 500,
        ) from None
    except ssl.SSLCertVerificationError as error:
        raise Failure(
            f"the certificate of {place} is not trusted ({error.verify_message}). "
            "Check `host`, or name its authority under `ca_file`"
        ) from None
    except OSError as error:
        raise Failure(f"{place}: {str(error).rstrip('.')}. Check `host`, `port` and `security`") from None


def _connect(smtp: Smtp, port: int, timeout: float) -> smtplib.SMTP:
    if smtp.security == "tls":
        return smtplib.SMTP_SSL(smtp.host, port, timeout=timeout, context=_trust(smtp))
    return smtplib.SMTP(smtp.host, port, timeout=timeout)


def _trust(smtp: Smtp) -> ssl.SSLContext:
    """smtplib's own default verifies nothing."""
    try:
        return ssl.create_default_context(cafile=smtp.ca_file)
    except OSError as error:
        raise Failure(f"{smtp.ca_file}: {error.strerror}. Name a PEM file under `ca_file`") from None


def _log_in(server: smtplib.SMTP, username: str, password: str) -> None:
    # The password travels in base 64, and a server's error may quote it so.
    for spelling in (password, f"\0{username}\0{password}"):
        keep_secret(b64encode(spelling.encode()).decode())
    server.login(username, password)


def _reply(code: int, text: bytes | str) -> str:
    return f"{code} {text.decode(errors='replace') if isinstance(text, bytes) else text}"
