// Uploads a photo or video and posts it, repeats the submit, and reads a typed error.
//
//	buf generate && go mod tidy
//	WAYBILL_TOKEN=$(waybill token) go run . 127.0.0.1:50051 127.0.0.1:50052 rose.jpg
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "example.com/backend/gen/waybill/v1"
)

var wait = durationpb.New(30 * time.Second)

func main() {
	log.SetFlags(0)
	token := os.Getenv("WAYBILL_TOKEN")
	if len(os.Args) != 4 || token == "" {
		log.Fatal("Usage: WAYBILL_TOKEN=<a member's and operator's> go run . COMMUNITY APPROVAL FILE")
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	defer cancel()
	ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token)

	media, err := upload(ctx, pb.NewMediaApprovalServiceClient(connect(os.Args[2])), os.Args[3])
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("Uploaded %s, %s\n", media.Filename, media.ContentType)
	if err := post(ctx, pb.NewCommunityPostServiceClient(connect(os.Args[1])), media); err != nil {
		log.Fatal(err)
	}
}

func connect(address string) *grpc.ClientConn {
	// These two work on any grpc-go 1.x. From 1.63 on, prefer NewClient and insecure.NewCredentials.
	connection, err := grpc.Dial(address, grpc.WithInsecure())
	if err != nil {
		log.Fatal(err)
	}
	return connection
}

// upload sends the bytes straight to the object store, and returns the inspected media.
func upload(ctx context.Context, client pb.MediaApprovalServiceClient, path string) (*pb.Media, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	created, err := client.CreateUpload(ctx, &pb.CreateUploadRequest{
		OperationId: rand.Text(),
		Filename:    filepath.Base(path),
		SizeBytes:   info.Size(),
	})
	if err != nil {
		return nil, err
	}
	for _, part := range created.Parts {
		if err := put(ctx, part, file); err != nil {
			return nil, err
		}
	}
	request := &pb.CompleteUploadRequest{MediaId: created.Media.MediaId, Wait: wait}
	for {
		completed, err := client.CompleteUpload(ctx, request)
		if err != nil {
			return nil, err
		}
		switch media := completed.Media; media.State {
		case pb.MediaState_MEDIA_STATE_UPLOADED:
			time.Sleep(time.Second) // A busy server answers before the wait is up.
		case pb.MediaState_MEDIA_STATE_FAILED:
			return nil, fmt.Errorf("%s cannot be used: %s", path, media.FailureReason)
		default:
			return media, nil
		}
	}
}

func put(ctx context.Context, part *pb.UploadPart, file io.ReaderAt) error {
	body := io.NewSectionReader(file, part.Offset, part.SizeBytes)
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, part.Link.Url, body)
	if err != nil {
		return err
	}
	request.ContentLength = part.SizeBytes
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		// The outer error quotes the link, which is a credential.
		return fmt.Errorf("the object store did not answer: %w", errors.Unwrap(err))
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("the object store answered %s", reply.Status)
	}
	return nil
}

func post(ctx context.Context, client pb.CommunityPostServiceClient, media *pb.Media) error {
	community := &pb.Community{
		CommunityId: fmt.Sprintf("go-%d", time.Now().UnixMilli()),
		Channel:     "inbox",
		Destination: "general",
	}
	if _, err := client.PutCommunity(ctx, &pb.PutCommunityRequest{Community: community}); err != nil {
		return err
	}
	request := &pb.SubmitPostRequest{
		OperationId:      rand.Text(),
		CommunityId:      community.CommunityId,
		MediaId:          media.MediaId,
		Text:             "Hello from Go",
		AltText:          "A red rose",
		HasPostingRights: true,
		Wait:             wait,
	}
	// The second call is what you would make after a lost reply. It makes no second post.
	for i := 0; i < 2; i++ {
		reply, err := client.SubmitPost(ctx, request)
		if err != nil {
			return err
		}
		fmt.Printf("%s (replayed: %t)\n", reply.Post.Receipt.Message, reply.Replayed)
	}

	request.Text = "Other words, under the same operation id"
	_, err := client.SubmitPost(ctx, request)
	info := errorInfo(err)
	if info.GetReason() != "OPERATION_ID_REUSED" {
		return fmt.Errorf("expected a refusal, and got: %v", err)
	}
	fmt.Printf("%s: it made post %s\n", info.Reason, info.Metadata["post_id"])
	return nil
}

// errorInfo is nil for an error of gRPC's own, which has no reason.
func errorInfo(err error) *errdetails.ErrorInfo {
	for _, detail := range status.Convert(err).Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok {
			return info
		}
	}
	return nil
}
